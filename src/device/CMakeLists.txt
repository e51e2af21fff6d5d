abreast_room(device)
