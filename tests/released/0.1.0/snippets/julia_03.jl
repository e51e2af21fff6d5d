plan = record() do  # runs nothing
    add(view(y, :, 1), x, 1; threads=3)
end
reserve(8) do  # ordinary work keeps off 8 SMs
    run(plan)
    urgent() do  # goes first, on those SMs
        add(view(y, :, 2), x, 1; threads=3)
    end
end
@assert Array(y)[1, :] == [11, 1.5]
show(stdout, "text/plain", plan)  # lanes, batches, and the argument behind each wait
