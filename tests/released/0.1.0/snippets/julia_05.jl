using Statistics

X = randn(1000, 4)
@assert Abreast.cov(X) ≈ cov(X)  # streams X through the device
@assert Array(cov(DeviceArray(X); dims=2, corrected=false)) ≈ cov(X; dims=2, corrected=false)
