class GPUArray:
    def __init__(self, gpudata):
        self.gpudata = gpudata
