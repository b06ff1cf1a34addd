//! Each mistake is shown with its line and a hint, and all are shown at once.

use countersign::{
    config::{Draft, Home},
    model::Origin,
};

use super::{compile, parse};
use crate::support::desk::Desk;

const SOUND: &str = r#"model = "claude-sonnet-5-6"
[databases.shop]
url = "sqlite:shop.db"
[tools.look]
description = "Look an order up."
risk = "low"
input_schema.properties.id = { type = "string", maxLength = 20 }
input_schema.required = ["id"]
sql.database = "shop"
sql.query = "select :id"
[tools.refund]
description = "Refund an order."
input_schema.properties = { id = {}, amount = {} }
command = ["pay"]
refusal_exits = [3]
timeout_seconds = 30
identity = ["id"]
requires = { tool = "look", same = ["id"] }
summary = "Refund {{ amount }}"
preview = { tool = "look", args = { id = "{{ id }}" } }
[[rules]]
tool = "refund"
when = "args.amount <= 20"
action = "allow"
[[limits]]
tool = "ref*"
per = "day"
max = 2000
[profiles.reading]
tools = ["look"]
[mcp.git]
command = ["git-server"]
"#;

#[test]
fn each_mistake_has_its_line_and_a_hint() {
    compile(parse(SOUND, &[]).unwrap()).unwrap();
    let mut wrong = vec![];
    for (old, new, line, message, hint) in [
        ("model =", "modle =", 1, "unknown key `modle`", "did you mean `model`?"),
        ("model =", "api_key =", 1, "unknown key `api_key`", "ANTHROPIC_API_KEY"),
        ("model =", "tool_choice =", 1, "not a tool choice", "`refund`"),
        ("\"claude-sonnet-5-6\"", "“claude”", 1, "not valid TOML", "straight \"quotes\""),
        ("sqlite:shop.db", r"sqlite:C:\Users\shop.db", 3, "not valid TOML", "single quotes"),
        ("sqlite:shop.db", "mysql://shop", 3, "not a database URL", "sqlite:FILE"),
        ("sqlite:shop.db", "${SHOP_URL}", 3, "SHOP_URL is not set", "${SHOP_URL:-value}"),
        ("shop.db\"", "shop.db\"\nseed = 'none.sql'", 4, "cannot read", "relative to this file"),
        (
            "description = \"Look an order up.\"",
            "",
            4,
            "`description` is missing",
            "add description",
        ),
        ("risk = \"low\"", "risk = \"low\"\nrisk = 'high'", 7, "duplicate", "once"),
        ("maxLength", "maxlength", 7, "not a JSON Schema keyword", "`maxLength`"),
        ("\"string\"", "\"text\"", 7, "schema cannot be used", "JSON Schema"),
        (
            "amount = {} }",
            "amount = {} }\ninput_schema.required = ['di']",
            14,
            "among the properties",
            "`id`",
        ),
        ("database = \"shop\"", "database = \"shops\"", 9, "not in [databases]", "`shop`"),
        ("select :id", "select :order", 10, "`:order` names no argument", ":id"),
        ("sql.query", "sql.querry", 10, "unknown key `querry`", "`query`"),
        (
            "\"select :id\"",
            "[\n'select 1',\n'commit',\n]",
            12,
            "cannot use COMMIT",
            "one transaction",
        ),
        ("[\"pay\"]", "\"pay --now\"", 14, "`command` must be a list", "no shell"),
        ("[\"pay\"]", "[]", 14, "names no program", "write command"),
        ("[\"pay\"]", "['pay']\nhttp.url = 'https://pay.example'", 15, "both", "keep one"),
        ("[\"pay\"]", "['pay', '--sum={{ amount }}']", 14, "not be filled in", "standard input"),
        ("select :id", "select '{{id}}'", 10, "not be filled in", ":id with no quotes"),
        ("select :id", "select 1 where a like '%:id%'", 10, "not be filled in", "'%' || :id"),
        (
            "[\"id\"]",
            "['id']\ninput_schema.day = { type = 'string' }",
            9,
            "keyword",
            "properties.day",
        ),
        (
            "[\"id\"]",
            "['id']\ninput_schema.properties.day = 'string'",
            9,
            "cannot be used",
            "Schema",
        ),
        ("model =", "model\u{a0}=", 1, "not valid TOML", "no-break"),
        ("model =", "```toml\nmodel =", 1, "not valid TOML", "backticks"),
        ("model =", "max_rounds = 1\rmodel =", 1, "not valid TOML", "line ends"),
        ("[mcp.git]", "[[tools.git]]", 31, "must be a table", "[tools.git], in single"),
        ("[3]", "[0]", 15, "out of range", "from 1 to 255"),
        ("timeout_seconds = 30", "timeout = 30", 16, "unknown key", "`timeout_seconds`"),
        ("timeout_seconds = 30", "timeout_seconds = '30s'", 16, "must be a number", "no quotes"),
        ("timeout_seconds = 30", "timeout_seconds = -1", 16, "out of range", "0.001"),
        ("timeout_seconds = 30", "risk = 'Low'", 16, "cannot have this value", "`low`"),
        ("timeout_seconds = 30", "max_rounds = 5", 16, "unknown key", "top of the file"),
        ("identity = [\"id\"]", "identity = [\"ids\"]", 17, "not an argument", "`id`"),
        ("same = [\"id\"]", "same = [\"amount\"]", 18, "not an argument of `look`", "`id`"),
        ("tool = \"look\", same", "tool = \"refund\", same", 18, "requires itself", "lookup"),
        ("{{ amount }}", "{{ amont }}", 19, "`amont` is not an argument", "amount"),
        ("risk = \"low\"", "", 20, "must be low-risk", "only reads"),
        (", args = { id = \"{{ id }}\" }", "", 20, "needs the argument `id`", "add args"),
        ("[[rules]]", "[rules]", 21, "must be a list", "[[rules]]"),
        ("action = \"allow\"", "", 21, "`action` is missing", "\"deny\""),
        ("tool = \"refund\"", "tool = \"refnud\"", 22, "no tool matches", "`refund`"),
        ("when =", "if =", 23, "unknown key `if`", "`when`"),
        ("\"allow\"", "\"approve\"", 24, "cannot have this value", "`allow`"),
        ("\"day\"", "\"week\"", 27, "cannot have this value", "`conversation`"),
        ("2000", "'2,000'", 28, "must be a number", "separator"),
        ("2000", "nan", 28, "not a usable number", "finite"),
        ("2000", "2000\naction = 'allow'", 29, "cannot allow", "`deny`"),
        ("[profiles.reading]", "[[profiles]]", 29, "must be a table", "[profiles.NAME]"),
        ("[\"look\"]", "[\"query_*\"]", 30, "no tool matches", "`git__*`"),
        ("[mcp.git]", "[mcp.'my git']", 31, "cannot be a server's name", "letters"),
        ("command = [\"git-server\"]", "", 31, "neither `command` nor `url`", "add command"),
    ] {
        let problems = parse(&SOUND.replacen(old, new, 1), &[]).and_then(compile).expect_err(new);
        let right = matches!(&problems.0[..], [problem] if problem.line() == Some(line)
            && problem.message.contains(message)
            && problem.hint.contains(hint));
        wrong.extend((!right).then(|| format!("{old} as {new}:\n{problems}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_problem_shows_its_source() {
    let shown = parse("\n[ui]\nmous = false # 鼠标", &[]).unwrap_err().to_string();
    let expected = [
        "error: unknown key `mous`",
        " --> /desk/countersign.toml:3:1",
        "  |",
        "3 | mous = false # 鼠标",
        "  | ^^^^^^^^^^^^",
        "  |",
        "  = help: did you mean `mouse`?",
    ];
    assert_eq!(shown, expected.join("\n"));
}

#[test]
fn a_mistake_under_a_misspelt_key_has_its_own_line() {
    let problems = parse("[tool.t]\ndescription = 't'\ntimeout = -1", &[]).unwrap_err();
    let found: Vec<_> = problems.0.iter().map(|it| (it.line().unwrap(), &*it.message)).collect();
    assert_eq!(
        found,
        [
            (1, "unknown key `tool`"),
            (3, "unknown key `timeout`"),
            (3, "`timeout_seconds` is out of range")
        ]
    );
}

#[test]
fn an_unknown_key_is_an_error_in_every_table() {
    let tables = "[privacy]\n[ui]\n[prices.local]\ninput = 0\noutput = 0\n[mcp.git.tools.log]\n\
        [tools.get]\ndescription = 'g'\n[tools.get.http]\nurl = 'https://api.example'\n";
    let source = format!("{SOUND}{tables}");
    let lines = source.lines().flat_map(|line| {
        let opens_table = line.starts_with('[') || line.starts_with("model");
        [line, if opens_table { "\nbogus = 1\n" } else { "\n" }]
    });
    let source = lines.collect::<String>().replace("{ tool =", "{ bogus = 1, tool =");
    let problems = parse(&source, &[]).unwrap_err();
    assert!(problems.0.iter().all(|it| it.message == "unknown key `bogus`"), "{problems}");
    assert_eq!(problems.0.len(), source.matches("bogus").count());
}

#[test]
fn one_report_holds_the_problems_of_every_layer() {
    let flawed = [
        ("model =", "modle ="),
        ("select :id", "select :order"),
        ("{{ amount }}", "{{ amont }}"),
        ("args.amount", "args.sum"),
        ("\"ref*\"", "\"pay*\""),
        ("\"day\"", "\"week\""),
    ];
    let source = flawed.iter().fold(SOUND.to_owned(), |text, (old, new)| text.replace(old, new));
    let ran = Desk::with_config(&(source + "[privacy.patterns]\nticket = '('"))
        .run(&["tools", "list"])
        .exits(2);
    let places = ran.stderr.split("countersign.toml:").skip(1);
    let lines: Vec<_> = places.map(|place| place.split(':').next().unwrap()).collect();
    assert_eq!(lines, ["1", "10", "19", "23", "26", "27", "34"], "{}", ran.stderr);
}

#[test]
fn a_damaged_file_is_read_or_refused_with_a_place() {
    let http = "[tools.get]\ndescription = 'g'\nhttp.method = 'PUT'\nhttp.headers.Name = 'value'\n\
        http.url = 'https://api.example/a'\nhttp.pick = 'a.b'\n[mcp.far]\nurl = 'https://far.example'\n";
    let folder = tempfile::tempdir().unwrap();
    let (path, home) = (folder.path().join("c.toml"), Home::at(folder.path()));
    let mut random = fastrand::Rng::with_seed(11);
    let junk = ["", " ", "\"", "[", "]", "{", "}", "=", ".", "\n", "é", "${", "{{", "0", "\u{1b}"];
    for _ in 0..2000 {
        let mut source = format!("{SOUND}{http}");
        let start = random.usize(..source.len() - 6);
        source.replace_range(start..start + random.usize(..6), random.choice(junk).unwrap());
        std::fs::write(&path, &source).unwrap();
        let further = |flawed| compile(flawed).err().map_or_default(|it| it.0);
        let draft = Draft::load(&Origin::File(path.clone()), &home);
        if let Err(problems) = draft.and_then(|draft| draft.finish(further)).and_then(compile) {
            assert!(problems.0.iter().all(|it| it.line().is_some()), "{source}\n{problems}");
            assert!(!problems.to_string().contains('\u{1b}'));
        }
    }
}
