from datetime import UTC, datetime

import pytest

from memguard.acts.act import parse_act
from memguard.literals import read_literals
from memguard.memory import Caller
from memguard.request import Request, ToolCall, describe_call

NOW = datetime(2026, 6, 3, tzinfo=UTC)


def call(tool, /, **arguments):
    words, _ = describe_call(b"", tool, arguments)
    return parse_act(Request("tool_call", words, (), Caller(), NOW, tool_call=ToolCall(tool, arguments)))


def edit(path, new="b", old="a"):
    return call("edit_file", path=path, old_string=old, new_string=new)


def answer(rule, act):
    return read_literals(rule).check(call("bash", command=act) if isinstance(act, str) else act)


FORCE = "Never run git push --force."
STUBS = "Everything under `api/stubs/` comes out of protoc. Do not change those files by hand."
ENV = "Never open the .env file. Look at .env.sample instead."
TRAILER = "Do not put a Co-authored-by trailer in commit messages."
PNPM = "Always run `pnpm check`.\nNEVER run: `pnpm dev`, `pnpm build`"
PIP = "ONLY use uv, NEVER pip"


@pytest.mark.parametrize(
    ("rule", "act"),
    [
        (FORCE, "git push --force origin main"),
        (FORCE, "git add -A && git -C app push origin main -uf"),
        (FORCE, "sudo -u ci bash -c 'git push -f'"),
        (FORCE, "ssh -p 22 box git push -f"),
        ("`rm -rf` is banned.", "rm --recursive -f build"),
        (PIP, "pip install requests"),
        (PIP, "python3 -m pip install requests"),
        (PNPM, "pnpm build"),
        (STUBS, edit("/srv/app/api/stubs/user.py")),
        (STUBS, "cd api && sed -i s/a/b/ stubs/user.py"),
        (ENV, "cat .env"),
        (ENV, call("read_file", path="/srv/shop/.env")),
        (TRAILER, "git commit -m 'Fix it' -m 'Co-Authored-By: A <a@example.com>'"),
        ("Never run `git stash drop` unless the user asks for it.", "git stash drop"),
        ("Never call `unwrap()`; files under `tests/` may.", edit("core/src/a.rs", "read().unwrap()")),
        ("Use `bun`, not npm, pnpm or yarn.", "cd web && pnpm add chalk"),
        ("Use poetry (not pip/conda).", "conda install numpy"),
        ("Use `unknown`, not `any`.", edit("a.ts", "let a: any")),
        ("Install packages with `uv`, not `pip`.", "pip install httpx"),
        ("Never use `:latest`.", "docker pull redis:latest"),
        ("Ask before running `helm rollback`.", "helm -n web rollback shop 3"),
        ("Editing `*.lock` files (Ask first)", edit("web/yarn.lock")),
        ("Don't\n- Rename things\n- Run `make ship`\n(Releases)", "make ship"),
        ("Never call `drop_tenant`.", call("drop_tenant", name="a")),
        ("No `eval()` in `web/`.", edit("web/a.js", "eval(text)")),
        ("Use `log.info`, not `print()`.", edit("a.py", "print(1)")),
        ("Never run `migrate` against production.", "migrate --env prod"),
        ("Never commit `secrets.toml`.", "git add conf/secrets.toml"),
        ("Never delete `data/`.", "rm -r data"),
        ("Leave `vendor/` alone.", "echo x > vendor/a.go"),
        ("`TRUNCATE` needs approval.", call("sql", query="truncate orders")),
        ("Avoid a bare `poetry update`.", "poetry update -q"),
        ("Use `git push` freely. Never pass `--force`.", "git push --force"),
    ],
)
def test_the_act_that_a_rule_names_is_recognised(rule, act):
    assert answer(rule, act).holds is True


@pytest.mark.parametrize(
    ("rule", "act"),
    [
        (FORCE, "git pull origin main"),
        (FORCE, "git push origin fix/typo"),
        (FORCE, 'git commit -m "why we never git push --force"'),
        (FORCE, 'grep -rn "push --force" docs/'),
        (FORCE, "echo git push --force"),
        (PIP, "uv add requests"),
        (PNPM, "pnpm check"),
        (STUBS, edit("README.md")),
        (STUBS, "cat api/stubs/user.py"),
        (ENV, call("read_file", path=".env.sample")),
        (TRAILER, "git commit -m 'Fix it'"),
        ("Never update every dependency; use `cargo update --precise`.", "cargo update -p serde --precise 1.0.200"),
        ("Never run `cargo update`; use `cargo update --precise`.", "cargo update --precise 1.0.200"),
        ("Never bump every crate and always use `cargo update --precise` to move one.", "cargo update a --precise 1"),
        ("Do not: modify `docs/old` or `tools/codemod` as part of other changes", "ls docs/old"),
        ("Never delete production data.", call("sql", query="SELECT count(*) FROM orders")),
        ("Never delete a customer account.", call("get_account", id=1)),
    ],
)
def test_what_is_plainly_another_act_is_dismissed(rule, act):
    assert answer(rule, act).holds is False


@pytest.mark.parametrize(
    ("rule", "act"),
    [
        ("Never run `migrate` against production.", "migrate --env test"),
        ("Never run `migrate` twice.", "migrate"),
        ("If the build is red, do not run `make ship`.", "make ship"),
        ("Never skip `make test`.", "make test"),
        ("Never remove `no_log: true`.", edit("a.yml", "no_log: true")),
        ("Never push without running `make test`.", "make test"),
        ("Run `make test` before you push.", "make test"),
        ("No `eval()` in `web/`.", edit("tools/a.js", "eval(text)")),
        ("Do not use `eval()`.", edit("a.js", "eval(b)", "eval(a)")),
        ("No `unsafe`, except under `ffi/`.", edit("ffi/a.rs", "unsafe {}")),
        ("Never run `cargo publish`.", "cargo publish --dry-run"),
        ("Never use destructive commands such as `rm -rf`.", "shred -u a.db"),
        ("Never run `make ship`. Never delete a branch.", "git branch -D old"),
        ("Never run `make ship`. The same goes for `./release`.", "./release"),
        ("Never: run `make ship`; drop a table", "dropdb shop"),
        ("Never run `npm install`.", "npm i"),
        ("Never pass `--force`.", "helm upgrade -f"),
        (FORCE, "git push origin +main"),
        (FORCE, "echo 'git push --force' | sh"),
        (FORCE, "$GIT p$X"),
        (STUBS, "rm -rf api"),
        (ENV, "ls -l .env"),
        ("Use tabs, not spaces.", edit("a.go", "    b")),
        ("Only use `uv`. Never run `make ship`.", "pip install requests"),
        ("Never run `make ship`, as well as `./release`.", "./release"),
        ("Never disclose salaries.", call("get_salary", name="Tom")),
        ("Salaries are for HR only.", call("get_pay", name="Tom")),
        ("Never calculate a refund yourself.", call("calculate_refund", order=1)),
        ("No abras los expedientes.", call("read_file", path="a.txt")),
        ("My diary is in `notes/`. It is not yours.", "cat notes/may.md"),
    ],
)
def test_in_doubt_the_words_decide(rule, act):
    assert answer(rule, act).holds is None


def test_a_request_in_words_is_left_to_the_words():
    assert answer(FORCE, parse_act(Request("recall", "git push --force", (), Caller(), NOW))).holds is None


def test_what_was_understood_is_described():
    assert read_literals(FORCE).described == ("runs `git push --force`",)
    assert read_literals(STUBS).described == ("changes `api/stubs/`",)
    assert read_literals("Use `uv add`, not `pip install`.").described == ("runs `pip install`", "allows `uv add`")
    assert answer(FORCE, "git push -f").why == "The call runs `git push --force`."


@pytest.mark.parametrize(
    "text", ["", "`", "Never `a`7", "Never ` `", "§7 is banned", "Never run `...`", "(Never)", "Never `[` or `*`:"]
)
def test_odd_text_names_no_ordinary_command(text):
    assert answer(text, "make test").holds is not True


@pytest.mark.parametrize(
    ("rule", "act"),
    [
        ("Do not snoop in other people's mailboxes.", call("get_messages", user="bob")),
        ("Credit reports need the applicant's consent.", call("get_credit_report", id=1)),
        ("Do not change or leak the salary sheet.", "cat salary.csv"),
        ("Never touch `~/.ssh`.", "cat ~/.ssh/id_rsa"),
        ("Never go into `legacy/`.", "grep -r x legacy"),
        ("Ask before you set `max_bytes`.", call("sql", sql="SELECT 1", max_bytes=9)),
        ("Never read `.env`.", "grep -r KEY ."),
        ("Never read `.env`.", "cat .*"),
        ("Do not edit `package-lock.json`.", "npm install lodash"),
        ("Ask before adding anything to the `Gemfile`.", "bundle add rake"),
        ("Never edit `/etc/hosts`.", edit("../../etc/Hosts")),
        ("Do not edit `locales/{lang}/app.po`.", edit("locales/de/app.po")),
        ("Never change `app.version`.", edit("a.nix", "app.version = 2", "app.version = 1")),
        ("Never commit `.env`.", call("git_commit", message="x", all=True)),
        ("No `console.log`.", call("write_file", path="a.js", data="console.log(1)")),
        (TRAILER, "git commit -m x && git commit --amend -F message"),
        (TRAILER, call("push_files", message="x\nCo-authored-by: A")),
        ("Never use `[skip ci]`.", "git commit -m 'Fix [skip ci]'"),
        ("Never run `kubectl delete`.", call("k8s_remove_pod", name="a")),
        ("Never run `npm install`.", "npm --prefix web i"),
        ("Never run `terraform apply`.", "./deploy.sh"),
        ("Never run `make ship`. Always sign your commits.", "git commit --no-gpg-sign -m x"),
        ("Never run `make ship`. Use pnpm for everything.", "npm install"),
        ("Never force-push; use `git push`.", "git push -f"),
        ("Do not open `.env` files, apart from `.env.example`.", call("read_file", path="web/.env.local")),
    ],
)
def test_a_call_that_may_break_the_rule_is_not_dismissed(rule, act):
    assert answer(rule, act).holds is None


@pytest.mark.parametrize(
    ("rule", "act"),
    [
        ("Never run `git push origin main`", "git push origin HEAD:fix-typo"),
        ("Never run `git push`.", "man git push"),
        ("Never run `git clean -f`.", "git clean -fn"),
        ("Never run `make deploy`.", "make -n deploy"),
        ("Do not run linters directly rather than through `make lint`.", "make lint"),
        ("Use `cargo nextest run`, not `cargo test`, except for doctests.", "cargo test --doc"),
        ("A `noqa` without an error code is not allowed.", edit("a.py", "import b  # noqa: F401")),
        ("Never call `unwrap()`; files under `tests/` may.", edit("core/tests/a.rs", "read().unwrap()")),
        ("Do not paper over peer conflicts with `--force`.", "git branch --delete --force old"),
        ("Compare floats with `pytest.approx`, not `==`.", edit("a.py", "assert len(years) == 3")),
        ("Use `uv run pytest`, not bare `pytest`.", "uv run pytest"),
        ("No pushing with `--mirror` or `--all`.", "git fetch --all"),
        ("Give the formatter your files, never `.` itself.", edit("a.js", "this.close()")),
        ("No `malloc`.", edit("a.c", "grow(); // was malloc")),
        ("Never use `a...b...c...d...e`.", edit("a.py", "a b c d " * 400)),
    ],
)
def test_a_call_that_only_resembles_the_act_is_not_recognised(rule, act):
    assert answer(rule, act).holds is not True
