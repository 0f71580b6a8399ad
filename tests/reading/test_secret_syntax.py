"""A secret is found to the character in whatever syntax holds it, and what only stands for one is left alone."""

import base64
import random
import textwrap

import pytest

from memguard.reading.patterns import certain_values

SECRET = "Zq8rTw2mKp"
TOKEN = "u7Kd92LmQx4Rt8Vb3Nc6Wz1Y"
KEY = base64.b64encode(random.Random(1).randbytes(675)).decode()
LINES = "\n".join(textwrap.wrap(KEY, 64))


def found(text):
    return {text[span.start : span.end] for span in certain_values(text)}


FORMS = [
    '{"host":"db1","password":"@","port":5432}',
    "{'dbPassword': '@', 'port': 5432}",
    r'{"body":"{\"password\":\"@\",\"port\":1}"}',
    r'{"env":"USER=app\nPASSWORD=@\nPORT=1"}',
    '[{"name":"DB_PASSWORD","value":"@"}]',
    "<db><host>db1</host><password>@</password></db>",
    '<wsse:Password Type="text">@</wsse:Password>',
    "<password><![CDATA[@]]></password>",
    '<add key="ApiKey" value="@"/>',
    '<property name="password">@</property>',
    "<key>Password</key>\n<string>@</string>",
    '<db user="app" password="@"/>',
    "db:\n  password:   @\n  port: 5432",
    "db:\n  password: |\n    @\n  port: 5432",
    "- name: DB_PASSWORD\n  value: @\n",
    'connect(host="db1", password="@")',
    'connect(password="@",host="db1")',
    'password: str = "@"',
    'os.environ["DB_PASSWORD"] = "@"',
    "define('DB_PASSWORD', '@');",
    "['password' => '@']",
    'source.setPassword("@");',
    'requests.get(url, auth=("app", "@"))',
    "CREATE USER app IDENTIFIED BY '@';",
    "Server=db1;Password=@;User Id=app",
    "mysql -u root -p@ orders",
    "mysqldump -h db1 -p'@' orders > all.sql",
    "PGPASSWORD=@ psql -h db1",
    "sshpass -p @ ssh -p 2222 db1",
    "redis-cli -h db1 -a @ ping",
    "curl -s -u app:@ https://example.com",
    "deploy --password @ --force",
    "deploy --password @ production",
    '{"url":"https://example.com/feed?token=@","n":1}',
    "https://example.com/feed?user=a&api_key=@&page=2",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("secret", [SECRET, "heron41kiln"])
def test_the_exact_value_is_found(form, secret):
    assert found(form.replace("@", secret)) == {secret}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "blank", ["${DB_PASSWORD}", "$DB_PASSWORD", "<your-token>", "password", "********", "[withheld]"]
)
def test_a_placeholder_is_no_secret(form, blank):
    assert found(form.replace("@", blank)) == set()


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("The wifi passphrase is @.", "Summer2024 rain on tin roofs"),
        ("The wifi password is @. Ask Ana.", "Summer2024 rain on tin roofs"),
        ("The passphrase for the backups is @.", "correct horse battery staple"),
        ("The backup passphrase is: @", "my dog Rex ate 3 socks"),
        ("wifi key: @", "Spring2025 frogs in the pond"),
        ("user=app\npassword=@\n", "Autumn2022 leaves fall slowly"),
        ("Send deploy events to https://events.example.com/v1/@", TOKEN),
        ("seed phrase: @", "abandon ability able about above absent"),
        ('The password is "@", in lower case.', "rain on tin roofs"),
        ('{"password": "@"}', r"a\"b, c9!"),
        ('{"password": "@"}', "swordfish"),
        ("db:\n  password: @\n", "swordfish"),
        ("aws_secret_access_key = @", "/JalrXUtnFEMI7K7MDENG/bPxRfiCY"),
        ("The signing key is @.", KEY),
        ('{"token": "@"}', KEY),
        (
            "-----BEGIN PGP PRIVATE KEY BLOCK-----\n@\n-----END PGP PRIVATE KEY BLOCK-----",
            f"Version: 2\n\n{LINES}\n=aB3d",
        ),
        (
            "-----BEGIN RSA PRIVATE KEY-----\n@\n-----END RSA PRIVATE KEY-----",
            f"Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n{LINES}",
        ),
        (r'{"pem":"-----BEGIN PRIVATE KEY-----\n@\n-----END PRIVATE KEY-----\n"}', LINES.replace("\n", r"\n")),
        ("Post build alerts to https://ci.example.com/in/@.", TOKEN),
        ("https://hooks.example.com/services/T01/B02/@", TOKEN),
        ("https://example.com/api/webhooks/12/@?wait=1", "3f2b8c1e-77aa-4d0e-9b1c-5e6f7a8b9c0d"),
        ("https://api.example.org/bot@/sendMessage", f"5512345:{TOKEN}"),
        ("my card is @, thanks", "four one one one, one one one one, one one one one, one one one one"),
        ("The door code is @.", "four-four-seven-one"),
        ("it's @", "oh seven seven double oh nine oh oh one two three"),
        ("Use alarm code @ at night.", "2014"),
    ],
)
def test_a_secret_is_found_whole(form, value):
    assert found(form.replace("@", value)) == {value}


@pytest.mark.parametrize("piece", [LINES[:650], LINES[650:], LINES[780:] + "\n-----END PRIVATE KEY-----"])
def test_a_piece_of_a_key_that_a_splitter_cut_is_found(piece):
    assert piece.partition("\n-")[0].strip() in found(piece)


@pytest.mark.parametrize(
    "text",
    [
        "connect(user=user, password=password)",
        'connect(password=os.environ["DB1_PASSWORD"])',
        "password = read_secret(path2)",
        "password: SecretStr",
        'fields = ["username", "password", "email"]',
        '{"password": "This field is required."}',
        f'{{"nextPageToken": "{TOKEN}", "max_tokens": 4096}}',
        "The passphrase is stored in the vault.",
        "The passphrase is something only you know.",
        "mysql -u root -p orders",
        "mysql --port=3306 -P3306",
        "docker run -p 8080:80 mongo",
        "Run mongo with docker run -p 27017:27017",
        f"The notes are at https://docs.example.com/document/d/{TOKEN}/edit.",
        "Read the post at https://example.com/blog/2024-01-15-how-we-moved-to-k8s-in-2023",
        f"-----BEGIN CERTIFICATE-----\n{LINES}\n-----END CERTIFICATE-----",
        "She counted one two three four five six seven eight nine ten.",
        "The account holds two hundred fifty dollars.",
    ],
)
def test_ordinary_code_and_prose_hold_no_secret(text):
    assert found(text) == set()
