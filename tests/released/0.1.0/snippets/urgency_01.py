with ab.reserve(2) as reservation, ab.urgent():
    add[1, 4](y, x, 2)
    assert y.numpy()[3] == 8  # the download is a task too, so it belongs inside
print(reservation.sms, "SMs were kept free, and", reservation.other_sms, "were not")
