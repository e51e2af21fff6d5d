#pragma once
constexpr int base = 40;
