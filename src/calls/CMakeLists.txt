abreast_room(calls SOURCES decoder.cpp kinds.cpp launched_kernels.cpp operation_reader.cpp stream_order.cpp USES compile cuda device loader program system)
