from html.parser import HTMLParser

from meta_agent_ros.report import charts
from meta_agent_ros.report.page import Code, Heading, Picture, Table, Text, write_page

NAME = '"><b onclick="x()">$\\bad$ & co</b>'


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def test_a_name_stays_text_wherever_it_is_put_and_nothing_is_fetched(tmp_path):
    figure, ((axes,),) = charts.new_chart()
    axes.set_ylabel(charts.plain(NAME))
    blocks = [
        Heading(NAME),
        Text(NAME),
        Code(NAME),
        Table([NAME], [[NAME]]),
        Picture(charts.to_png(figure), NAME),
    ]
    write_page(tmp_path / "page.html", NAME, blocks)
    page = Parsed(tmp_path / "page.html")
    assert page.texts.count(NAME) == 8 and "b" not in dict(page.tags)
    sources = [v for _, attrs in page.tags for k, v in attrs.items() if k in ("src", "href")]
    assert [source[:14] for source in sources] == ["data:image/png"]


def test_numbers_are_rounded_and_unknown_ones_are_dashes(tmp_path):
    row = [1 / 3, 50000.0, None, float("nan"), float("inf")]
    write_page(tmp_path / "page.html", "", [Table("abcde", [row])])
    assert "0.3333|50000|–|–|∞" in "|".join(Parsed(tmp_path / "page.html").texts)
