abreast_room(spool)
