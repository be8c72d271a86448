from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.web.prose import MARKDOWN_LIMIT, lang, markdown, terminal, with_code
from perpetuum.web.wording import relative


@pytest.mark.parametrize(
    ("text", "attribute"),
    [("Café", ""), ("导出 CSV", ' lang="zh"'), ("注文を書き出す", ' lang="ja"'), ("주문", ' lang="ko"')],
)
def test_text_is_marked_with_its_language(text, attribute):
    assert lang(text) == attribute


@pytest.mark.parametrize(
    ("source", "html"),
    [
        ("第一行，\n第二行", "<p>第一行，第二行</p>"),
        ("one\ntwo", "<p>one\ntwo</p>"),
        ("**结论：**召回率提高了", "<strong>结论：</strong>召回率"),
        ("称为**“基线”**的方案", "称为<strong>“基线”</strong>的方案"),
        ("2 * 3 * 4, snake_case_name", "2 * 3 * 4, snake_case_name"),
        ("> $ pytest\n> 3 failed", "$ pytest<br>\n3 failed"),
        ("- [ ] open", 'disabled="" type="checkbox"> open</li>'),
        ("- [x] *done*", 'disabled="" type="checkbox" checked=""> <em>'),
        ("[ ] no list", "<p>[ ] no list</p>"),
        ("见https://example.invalid/a?b=1&c=2。", ">https://example.invalid/a?b=1&amp;c=2</a>。"),
        ("https://example.invalid/a，然后", ">https://example.invalid/a</a>，然后"),
        ("main.py a@b.com ftp://a.com //a.com", "<p>main.py a@b.com ftp://a.com //a.com</p>"),
        ("http://xn--80ak6aa92e.com/", ">http://xn--80ak6aa92e.com/</a>"),
        ("(see http://example.invalid/A_(b)).", ">http://example.invalid/A_(b)</a>)."),
        ('http://example.invalid/"><b>', ">http://example.invalid/</a>&quot;&gt;&lt;b&gt;"),
        ("[http://a.invalid](http://b.invalid) `http://c`", '">http://a.invalid</a> <code>http://c</code>'),
        ("# Title", "<h3>Title</h3>"),
        ("|n|\n|-:|\n|1|", '<td class="right">1</td>'),
        (
            "[a](https://example.invalid)",
            'href="https://example.invalid" target="_blank" rel="noopener noreferrer"',
        ),
        ("[a](javascript:x) [b](/projects) [c](data:text/html,x)", "<p>[a](javascript:x) [b](/projects) [c]"),
    ],
)
def test_markdown_renders_as_its_writer_meant(source, html):
    assert html in markdown(source)


def test_a_very_long_text_is_shown_whole_and_unparsed():
    assert markdown("<b>" + "*" * MARKDOWN_LIMIT).endswith(f"&lt;b&gt;{'*' * MARKDOWN_LIMIT}</pre></div>")


def test_terminal_codes_are_dropped():
    assert terminal("\x1b[1;32mok\x1b[0m \x1b]8;;file:///x\x07link\x1b]8;;\x07\r\n\n") == "ok link"


def test_commands_in_a_message_become_code_and_stay_text():
    assert with_code("Run `a <b>` & go") == "Run <code>a &lt;b&gt;</code> &amp; go"


@pytest.mark.parametrize(
    ("minutes", "said"), [(-1, "1 min ago"), (95, "in 1 h 35 min"), (-500, "8 h ago"), (4320, "in 3 days")]
)
def test_far_times_are_said_less_exactly(minutes, said):
    assert relative(datetime.now(UTC) + timedelta(minutes=minutes)) == said
