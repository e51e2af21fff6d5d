abreast_room(calls SOURCES decoder.cpp kinds.cpp launched_kernels.cpp stream_order.cpp USES compile cuda device loader program system)
