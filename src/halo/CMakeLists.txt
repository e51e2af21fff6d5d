abreast_room(halo SOURCES channel.cpp exchange.cpp lists.cpp USES front)
abreast_embed_text(abreast_halo halo_kernels kernels.cu)
