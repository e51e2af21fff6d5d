ab::Profile profile;
add[{.grid = 1, .block = 4, .name = "scale"}](y, x, 2);
for (const ab::TaskTimes& task : profile.tasks()) std::cout << task << '\n';  // it stops the profile
assert(profile.report().devices().front().kernels == 1);
