const ab::Reservation reservation = ab::reserve(2);
const ab::Urgent urgent;
add[{1, 4}](y, x, 2);
assert(y.to_vector()[3] == 8);
