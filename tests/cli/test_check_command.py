import json
import re

from tests.support.logs import HEALTHY, jsonl, looping


def test_a_healthy_log_on_stdin_exits_0_with_one_json_line(cli):
    done = cli("check", "-", "--json", stdin=jsonl(HEALTHY))
    line = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    assert (line["source"], line["turns"], line["verdict"]) == ("-", 3, "healthy")
    assert line["findings"] == []


def test_a_loop_exits_1_and_is_quoted_as_plain_text(cli):
    log = [message | {"text": "\x1b[2J[b]" + message["text"]} for message in looping(tokens=1000)]
    done = cli("check", "-", "--words-only", stdin=jsonl(log))
    assert done.returncode == 1
    assert re.search(r"from turn \d+, clear by turn \d+; [\d,]+ tokens wasted", done.stdout)
    assert "[b]Please send me the quarterly report." in done.stdout
    assert "What to do:" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_folder_is_summed_up_by_waste_and_a_bad_file_exits_2(cli, tmp_path):
    for name, rounds in (("fine", 0), ("long", 30), ("short", 8), ("worst", 60)):
        (tmp_path / f"{name}.jsonl").write_text(jsonl(looping(rounds)))
    (tmp_path / "bad.jsonl").write_text(jsonl(HEALTHY) + "oops\n")
    done = cli("check", ".", "--words-only", cwd=tmp_path)
    assert done.returncode == 2
    assert "bad.jsonl, line 4" in done.stderr
    assert re.findall(r"(\w+)\.jsonl$", done.stdout, re.MULTILINE) == ["worst", "long", "short"]
    assert "4 conversations: 1 healthy" in done.stdout

    lines = cli("check", ".", "--words-only", "--json", cwd=tmp_path).stdout.splitlines()
    (finding,) = json.loads(lines[1])["findings"]
    assert len(lines) == 4
    assert finding.keys() >= {"kind", "onset", "detected", "wasted_tokens", "evidence"}


def test_a_folder_with_no_logs_is_not_called_healthy(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("Nothing to see here.\n")
    done = cli("check", tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "No log was found" in done.stderr
