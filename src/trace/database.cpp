#include "trace/database.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include "abreast/error.hpp"

namespace abreast::detail::trace {

std::int64_t Database::Row::number(int column, std::int64_t if_null) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL ? if_null
                                                                : sqlite3_column_int64(statement_, column);
}

std::string_view Database::Row::text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return text == nullptr
             ? ""
             : std::string_view(text, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column)));
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close(connection); }

Database::Database(const std::string& address) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(address.c_str(), &opened,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  if (status != SQLITE_OK)
    throw TraceError(fmt::format("cannot be opened: {}. Check the path.", sqlite3_errstr(status)));
  sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  // Nothing is written. This lets SQLite read a file that is shorter than its header says.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, 16 << 20);
}

// As immutable, so that no lock or journal is made beside it.
Database Database::from_file(const std::filesystem::path& path) {
  std::string address = "file:";
  for (const char c : path.string()) address += fmt::format("%{:02X}", static_cast<unsigned char>(c));
  Database database(address + "?immutable=1");
  database.list_tables();
  return database;
}

Database Database::from_bytes(std::string& bytes) {
  // These say that it has a write-ahead log, which a database in memory cannot.
  if (bytes.size() > 19) bytes[18] = bytes[19] = 1;
  Database database(":memory:");
  const auto size = static_cast<sqlite3_int64>(bytes.size());
  sqlite3_deserialize(database.connection_.get(), "main", reinterpret_cast<unsigned char*>(bytes.data()),
                      size, size, SQLITE_DESERIALIZE_READONLY);
  database.list_tables();
  return database;
}

// Views and virtual tables have no root page, and could run for ever.
void Database::list_tables() {
  query("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND sql LIKE 'CREATE TABLE%'",
        [&](Row row) { tables_.emplace(row.text(0)); });
  if (is_damaged_ && tables_.empty())
    throw TraceError(
        "is an SQLite file that is damaged, or cut off before its list of tables. Export it again.");
}

void Database::query(const std::string& sql, const std::function<void(Row)>& visit) {
  sqlite3_stmt* prepared = nullptr;
  int status = sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  if (status == SQLITE_OK) {
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW) visit(Row(prepared));
  }
  is_damaged_ = is_damaged_ || status != SQLITE_DONE;
}

void Database::for_each_row(const std::string& table, std::initializer_list<std::string_view> columns,
                            const std::function<void(Row)>& visit) {
  if (!has(table)) return;
  // This leaves out generated columns, which are code.
  std::set<std::string, std::less<>> present;
  query(fmt::format("PRAGMA table_info({})", table), [&](Row row) { present.emplace(row.text(1)); });
  std::string list;
  for (const std::string_view column : columns)
    list += fmt::format("{}{}", list.empty() ? "" : ", ",
                        present.contains(column) ? fmt::format("[{}]", column) : "NULL");
  query(fmt::format("SELECT {} FROM {} NOT INDEXED", list, table), visit);
}

}  // namespace abreast::detail::trace
