abreast_room(compile USES device loader)
