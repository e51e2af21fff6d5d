const std::vector<float> rows{1, 2, 2, 2, 3, 8};
assert(ab::cov(rows, 2).to_vector() == std::vector<double>{1, 3, 3, 12});

ab::Covariance total(2);
total.update(rows).merge(ab::Covariance(2).update(ab::array(rows)));
assert(total.count() == 6 && total.mean() == std::vector<double>{2, 4});
assert(total.corrcoef().to_vector()[0] == 1);
