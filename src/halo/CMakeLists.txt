abreast_room(halo
  SOURCES
    agreement.cpp arrivals.cpp call_log.cpp channel.cpp contacts.cpp exchange.cpp grid.cpp lists.cpp nccl_group.cpp
    packer.cpp sentry.cpp sums.cpp
  USES front loader system)
abreast_embed_text(abreast_halo halo_kernels kernels.cu)
