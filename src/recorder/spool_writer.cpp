#include "recorder/spool_writer.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace abreast::detail::recorder {
namespace {

thread_local std::uint32_t known_thread_id = 0;

// It is opened each time, since a program may close descriptors that are not its own, and reuse their
// numbers.
int append_to_file(const std::filesystem::path& path, std::string_view bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0) return errno;
  int error = 0;
  while (!bytes.empty() && error == 0) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    if (written < 0 && errno != EINTR) error = errno;
  }
  close(file);
  return error;
}

}  // namespace

std::uint32_t thread_id() {
  if (known_thread_id != 0) return known_thread_id;
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { known_thread_id = 0; });
  return known_thread_id = static_cast<std::uint32_t>(gettid());
}

SpoolWriter::SpoolWriter(std::filesystem::path path, const spool::Process& process)
    : path_(std::move(path)), pending_(spool::magic) {
  add(process);
  flush();
}

SpoolWriter::Ticket SpoolWriter::append(spool::Kind kind, std::string_view record, std::string_view rest) {
  if (has_stopped()) return {};
  const spool::Header header{kind, static_cast<std::uint32_t>(record.size() + rest.size())};
  pending_.append(reinterpret_cast<const char*>(&header), sizeof header);
  const Ticket ticket{flushes_, pending_.size()};
  pending_.append(record).append(rest);
  return ticket;
}

spool::TextId SpoolWriter::text(std::string_view text, spool::Text::Form form) {
  constexpr std::size_t longest = 16384;
  const std::lock_guard lock(mutex_);
  return intern(text.substr(0, longest), form);
}

// A program may name each of its ranges differently, so the table starts again when it is large.
spool::TextId SpoolWriter::intern(std::string_view text, spool::Text::Form form) {
  constexpr std::size_t most_texts = 16384;
  auto& texts = texts_[static_cast<std::size_t>(form)];
  if (const auto known = texts.find(text); known != texts.end()) return known->second;
  if (texts.size() == most_texts) texts.clear();
  const spool::Text record{++last_text_, form};
  append(spool::Kind::text, {reinterpret_cast<const char*>(&record), sizeof record}, text);
  return texts[std::string(text)] = record.id;
}

bool SpoolWriter::extend(Ticket call, spool::Time end) {
  const std::lock_guard lock(mutex_);
  if (call.flushes != flushes_) return false;
  std::memcpy(&pending_[call.offset + offsetof(spool::Call, end)], &end, sizeof end);
  return true;
}

void SpoolWriter::flush() {
  const std::lock_guard writing(writing_);
  {
    const std::lock_guard lock(mutex_);
    if (written_ + pending_.size() >= max_bytes) {
      const spool::Note note{
          intern("was recorded only up to the limit of 1 GiB. For a later part, record a shorter run.", {})};
      const spool::End end{0};
      append(note.kind, {reinterpret_cast<const char*>(&note), sizeof note});
      append(end.kind, {reinterpret_cast<const char*>(&end), sizeof end});
      has_stopped_ = true;
    }
    being_written_.clear();
    being_written_.swap(pending_);
    ++flushes_;
  }
  if (being_written_.empty()) return;
  const int saved = errno;
  if (const int error = append_to_file(path_, being_written_)) {
    const std::lock_guard lock(mutex_);
    has_stopped_ = true;
    pending_.clear();
    ++flushes_;
    // A folder that has gone has been read: this process outlived the program.
    if (error != ENOENT)
      std::fprintf(stderr, "abreast: Recording has stopped, since %s cannot be written: %s.\n", path_.c_str(),
                   std::strerror(error));
  }
  written_ += being_written_.size();
  errno = saved;
}

}  // namespace abreast::detail::recorder
