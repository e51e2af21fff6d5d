@sync for d in data[1:2]
    Threads.@spawn wait(twice(d; threads=400))
end
@assert Array(data[2])[1] == 2.0f0^101
