"""Which values are secret, and in which shapes they are found."""

import base64
import json
import textwrap
from pathlib import PurePath
from urllib.parse import quote

import pytest

from perpetuum.secrecy.masking import Secrets
from perpetuum.secrecy.values import secrets_in_file

VALUE = "q7Rv2mXe9LbT4kWz8NcY3hJd"
LINE = "MIIEvQIBADANBgkq7Rv2mXe9LbT4kWz8NcY3hJdq7Rv2mXe9LbT4kWz8NcY3hJd00"
PEM = f"-----BEGIN PRIVATE KEY-----\n{LINE}\n-----END PRIVATE KEY-----\n"
PLAIN = """
DEBUG=true
PORT=5432
PATH=/nix/store/q7rv2mxe9lbt4kwz8ncy3hjd-git/bin:/usr/bin
HOST=db-1.eu-west-1.example.com
UPSTREAM=cache-01.internal:6379
HTTPS_PROXY=http://proxy.example.com:3128
NO_PROXY=localhost,127.0.0.1,10.0.0.0/8
ANTHROPIC_MODEL=claude-sonnet-4-5-20250929
NODE_ENV=development
NODE_OPTIONS=--max-old-space-size=4096
DB_NAME=shop_development_2024
DB_PASSWORD=postgres
SECRET_KEY=change-me
API_KEY=your_api_key_here
MAX_TOKENS=100000
TOKEN_TTL=8640000
AUTH_URL=https://login.example.com/oauth2/authorize
DATABASE_URL=postgres://postgres:postgres@localhost:5432/shop
GOOGLE_APPLICATION_CREDENTIALS=./keys/service.json
SSH_AUTH_SOCK=/tmp/ssh-XXq7Rv2m/agent.123
MAIL_FROM=orders2024@example.com
TZ=America/Los_Angeles
LANG=en_US.UTF-8
TEST_DATABASE_URL=postgres://shop:shop_test@localhost/shop_test?sslmode=disable
AUTH_DRIVER=session
AUTH_SCOPE="openid profile email"
PASSWORD_HASHER=bcrypt
ACCESS_TOKEN_EXPIRE_MINUTES=525600
TOKEN_LIMIT=128000
SORT_KEY=created_at
FLASK_APP=shop.application:create_app
APP_SETTINGS=config.DevelopmentConfig
KAFKA_TOPIC=shop.orders.created.v1
DB_COLLATION=utf8mb4_unicode_ci
GREETING="Welcome to the shop of 2027"
"""


def found(name, text):
    return {value for _, value in secrets_in_file(PurePath(name), text.encode())}


def test_short_and_common_values_are_no_secrets():
    assert found(".env", PLAIN) == set()
    assert (
        found("local.json", '{"type": "service_account", "port": 8080, "theme": "solarized-dark-2"}') == set()
    )
    assert found("local.py", "API_KEY = os.environ.get('A')\npassword = settings.password") == set()
    assert found("local.yaml", "keys:\n  sort: ascending\nname: shop-2024-spring\n") == set()


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        (".env", f"export ANYTHING='{VALUE}' # ours", VALUE),
        (".env", "CANARY=canary-value-12345", "canary-value-12345"),
        (".env", "PASSWORD_DB=hunter2", "hunter2"),
        (".env", f"AUTH_METHOD={VALUE}", VALUE),
        (".env.local", "DB_PASSWORD=hunter2", "hunter2"),
        (".env", 'PASSPHRASE="correct horse battery"', "correct horse battery"),
        (".env", f'BROKEN="{VALUE}\nOTHER=1', VALUE),
        (".env", "AWS_SECRET_ACCESS_KEY=/q7Rv2mXe9/LbT4kWz8", "/q7Rv2mXe9/LbT4kWz8"),
        (".env", "DATABASE_URL=postgres://shop:p%40ssw0rd!@db/shop", "p@ssw0rd!"),
        (".env", "REDIS_URL=redis://:s3same@db", "s3same"),
        (".env", f"HOOK=https://hooks.example.com/services/T01/{VALUE}", VALUE),
        (".env", "DSN=Server=db;Password=sw0rdfish;User=sa", "sw0rdfish"),
        (".env", f'HEADERS="Authorization: Bearer {VALUE}"', VALUE),
        (".env", f"KEY={json.dumps(PEM)}", LINE),
        ("key.json", json.dumps({"a": [{"private_key": PEM}]}), LINE),
        ("local.json", '{"db": {"adminPassword": "swordfish"}}', "swordfish"),
        ("secrets.yml", "db:\n  password: !x >-\n    swordfish\n", "swordfish"),
        ("local.toml", '[db]\npassword = "sword fish"', "sword fish"),
        (".npmrc", "//registry.example.com/:_authToken=swordfish", "swordfish"),
        (".netrc", "machine example.com login me password swordfish", "swordfish"),
        (".git-credentials", "https://me:swordfish@example.com\n", "swordfish"),
        ("master.key", "0f3a9c1e7b2d4f6a8c0e1b3d5f7a9c2e\n", "0f3a9c1e7b2d4f6a8c0e1b3d5f7a9c2e"),
        ("store.p12", "\0\1\2 some binary key store", "\0\1\2 some binary key store"),
        ("id_rsa", PEM, LINE),
        (".env", "DB_PASSWORD: hunter2", "hunter2"),
        (".env", "DB_PASSWORD=[k9]hunter2", "[k9]hunter2"),
        ("settings.xml", "<server><password>swordfish</password></server>", "swordfish"),
        ("local_settings.py", "SECRET_KEY = 'swordfish'", "swordfish"),
    ],
)
def test_a_secret_is_found_in_any_kind_of_file(name, text, value):
    assert value in found(name, text)


ODD = f'{VALUE[:8]}/+ "é&{VALUE[8:]}'


@pytest.mark.parametrize(
    "shape",
    [
        ODD,
        quote(ODD, safe=""),
        json.dumps(ODD)[1:-1],
        "\n  │ ".join(textwrap.wrap(ODD, 7)),
        f"{ODD[:10]}\x1b[31m{ODD[10:]}",
        ODD[:17],
        ODD[-13:],
    ],
)
def test_a_secret_is_masked_encoded_cut_or_wrapped(shape):
    assert Secrets({ODD: "KEY"}).mask(f"é <{shape}> z") == "é <(secret KEY)> z"


@pytest.mark.parametrize(
    "shape",
    [
        "p%40s%26s!w'0",  # JavaScript's encodeURIComponent
        "p%2540s%2526s%2521w%25270",
        r"p@s\u0026s!w'0",  # Go's JSON
        r"p@s\&s\!w\'0",  # printf %q
        "p@s&amp;s!w&#39;0",
    ],
)
def test_a_short_password_is_found_whichever_of_its_signs_are_escaped(shape):
    assert Secrets({"p@s&s!w'0": "KEY"}).mask(f"db://me:{shape}@host") == "db://me:(secret KEY)@host"


@pytest.mark.parametrize("user", ["", "a:", "ab:", "abc:"])
def test_a_secret_is_masked_anywhere_in_base64(user):
    encoded = base64.b64encode(f"{user}{VALUE}\n".encode()).decode()
    masked = Secrets({VALUE: "KEY"}).mask(encoded)
    assert "(secret KEY)" in masked and len(masked.replace("(secret KEY)", "")) < 12


def test_words_that_a_secret_shares_with_a_text_stay():
    text = "The sword fish of shop-development-database \udcff"
    assert Secrets({"swordfish": "A", "shop-development-k3y": "B"}).mask(text) == text
