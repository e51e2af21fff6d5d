#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <set>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace abreast::detail::trace {

/// An SQLite file that is only read, and may lack any table or column, or be cut off.
class Database {
 public:
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    std::int64_t number(int column, std::int64_t if_null = 0) const;
    std::string_view text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  /// Each throws TraceError where not even the list of tables can be read.
  static Database from_file(const std::filesystem::path& path);
  /// The bytes must outlive it.
  static Database from_bytes(std::string& bytes);

  bool has(const std::string& table) const { return tables_.contains(table); }

  /// A missing column is null, and a missing table empty. Table and column names must be our own.
  void for_each_row(const std::string& table, std::initializer_list<std::string_view> columns,
                    const std::function<void(Row)>& visit);

  /// Whether some rows could not be read.
  bool is_damaged() const { return is_damaged_; }

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  explicit Database(const std::string& address);
  void list_tables();
  void query(const std::string& sql, const std::function<void(Row)>& visit);

  std::unique_ptr<sqlite3, Close> connection_;
  std::set<std::string> tables_;
  bool is_damaged_ = false;
};

}  // namespace abreast::detail::trace
