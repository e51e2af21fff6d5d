import asyncio


async def main():
    await add[1, 4](y, x, 1)  # the loop goes on meanwhile
    return await ab.host_task(y.numpy, reads=y)


assert asyncio.run(main())[3] == 4
