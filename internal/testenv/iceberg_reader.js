// Answers queries with ClickHouse's engine; see Lake.ClickHouse.
const { Session } = require("chdb");

const session = new Session();

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  let answer;
  try {
    const output = session.query(JSON.parse(line).query, "JSONCompactStringsEachRow");
    const rows = output.split("\n").filter(Boolean).map((row) => JSON.parse(row));
    answer = { result: rows.map((row) => row.map((value) => (value === null || value === "ᴺᵁᴸᴸ" ? "NULL" : value)).join("|")) };
  } catch (error) {
    answer = { error: String(error) };
  }
  console.log(JSON.stringify(answer));
});
