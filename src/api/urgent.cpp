#include "abreast/urgent.hpp"

#include <utility>

#include "abreast/runtime.hpp"
#include "runtime/core.hpp"

namespace abreast {

Urgent::Urgent() : was_urgent_(std::exchange(detail::this_thread_scope().urgent, true)) {}

Urgent::~Urgent() { detail::this_thread_scope().urgent = was_urgent_; }

Reservation Runtime::reserve(std::int64_t sms) const {
  const detail::Split split = core_->reserve(detail::this_thread_scope(), sms);
  Reservation reservation;
  reservation.core_.reset(core_);
  reservation.sms_ = split.first_sms;
  reservation.other_sms_ = core_->info().sms - split.first_sms;
  return reservation;
}

void Reservation::End::operator()(detail::Core* core) const noexcept { core->end_reservation(); }

}  // namespace abreast
