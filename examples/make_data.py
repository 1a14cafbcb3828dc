"""Makes up data for the examples, the same each time. Scale 1 is as small as `data/`.

Usage: python make_data.py FOLDER [SCALE]
"""

import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

COMMON = "the of and a to in is by"
TOPICS = {
    "bread": "flour yeast oven dough crust salt water",
    "rivers": "water bank delta flood bridge salt current",
    "stars": "orbit light mass dust telescope night current",
    "trains": "rail bridge signal night station engine light",
}
TEXTBOOK_LINKS = "BC CB DA DB EB ED EF FB FE GB GE HB HE IB IE JE KE"
MARCH = datetime(2024, 3, 1)


def write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def texts(folder: Path, scale: int, dice: random.Random) -> None:
    def sentence(topic: str) -> str:
        words = [*COMMON.split(), *TOPICS[topic].split()]
        chosen = dice.choices(words, [1 / (n % 8 + 1) for n in range(len(words))], k=12)
        return " ".join(chosen).capitalize()

    for topic in TOPICS:
        write(folder / "pages" / f"{topic}.txt", (sentence(topic) for _ in range(5 * scale)))
    pages = (
        {"url": f"https://example.org/{topic}/{n}", "text": sentence(topic)}
        for n in range(2 * scale)
        for topic in TOPICS
    )
    write(folder / "crawl.jsonl", map(json.dumps, pages))


def graphs(folder: Path, scale: int, dice: random.Random) -> None:
    links = {(link[0], link[1]) for link in TEXTBOOK_LINKS.split()}
    pages = [*"ABCDEFGHIJK", *(f"P{n}" for n in range(10 * (scale - 1)))]
    links |= {(page, dice.choice(pages)) for page in pages[11:] for _ in range(dice.randrange(5))}
    write(folder / "links.csv", ["source,target", *map(",".join, sorted(links))])
    people = dice.sample(range(100 * scale), 30 * scale)
    circles = [people[start : start + 10] for start in range(0, len(people), 10)]
    pairs = (dice.sample(circle, 2) for circle in circles for _ in range(8))
    write(folder / "friends.csv", ["a,b", *(f"{a},{b}" for a, b in pairs)])


def incomes(folder: Path, scale: int, dice: random.Random) -> None:
    numbers, cities = range(900_100_000, 900_100_000 + 10 * scale), ["Austin", "Duluth", "Portland"]
    write(folder / "people.csv", ["ssn,city", *(f"{n},{dice.choice(cities)}" for n in numbers)])
    rows = (f"{n},{y},{dice.randrange(20, 150) * 1000}" for n in numbers for y in (2006, 2007))
    write(folder / "incomes.csv", ["ssn,year,income", *rows])


def fleet(folder: Path, scale: int, dice: random.Random) -> None:
    """The boards of batch B7 begin to fail in the middle of the month."""
    batches = {f"m{n:04}": dice.choice(["A2", "A5", "B1", "B7", "C3"]) for n in range(40 * scale)}
    write(folder / "inventory.csv", ["machine,board_batch", *map(",".join, batches.items())])
    machines = list(batches)
    for week in range(4):
        lines = []
        for second in sorted(dice.choices(range(7 * 86_400), k=120 * scale)):
            machine = dice.choice(machines)
            failing = batches[machine] == "B7" and week >= 2
            message = dice.choice(["sshd: session opened", "cron: backup done", "ntpd: clock set"])
            if dice.random() < (0.8 if failing else 0.2):
                errors = dice.randint(1, 9 if failing else 2)
                message = f"kernel: EDAC MC0: {errors} CE memory read error"
            time = MARCH + timedelta(weeks=week, seconds=second)
            lines.append(f"{time.isoformat()}Z {machine} {message}")
        write(folder / "machines" / f"week{week}.log", lines)


def clicks(folder: Path, scale: int, dice: random.Random) -> None:
    requests = []
    for visitor in range(6 * scale):
        time = MARCH + timedelta(seconds=dice.randrange(3600))
        for _ in range(dice.randint(3, 20)):
            time += timedelta(seconds=dice.choice([5, 40, 90, 200, 600, 1800, 7200]))
            page, status = dice.choice(list(TOPICS)), dice.choice([200] * 8 + [304, 404])
            address = f"10.0.{visitor // 250}.{visitor % 250 + 1}"
            stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000")
            requests.append((time, f'{address} - - [{stamp}] "GET /{page} HTTP/1.1" {status} 512'))
    write(folder / "access.log", (line for _, line in sorted(requests)))


def shop(folder: Path, scale: int, dice: random.Random) -> None:
    """Two weeks of a shop's logs, a file a day. Each line ends in the milliseconds it took."""
    steps, days = ("/", "/item", "/cart", "/pay"), defaultdict(list)
    for visitor in range(12 * scale):
        address = f"10.{dice.randrange(4)}.{visitor // 250 % 256}.{visitor % 250 + 1}"
        for day in dice.sample(range(14), dice.randint(1, 4)):
            time = MARCH + timedelta(days=day, seconds=dice.randrange(70_000))
            for step in steps[dice.choice([0, 0, 0, 1]) : dice.randint(1, 4)]:
                time += timedelta(seconds=dice.choice([5, 40, 200, 2000]))
                stamp, ms = time.strftime("%d/%b/%Y:%H:%M:%S +0000"), int(dice.expovariate(0.01))
                request = f'"GET {step}?from={dice.randrange(9)} HTTP/1.1"'
                status = dice.choice([200] * 9 + [500])
                line = f'{address} - - [{stamp}] {request} {status} 512 "-" "curl/8.5" {ms}'
                days[day].append((time, line))
    for day, lines in days.items():
        name = f"{MARCH + timedelta(days=day):%Y-%m-%d}.log"
        write(folder / "shop" / name, (line for _, line in sorted(lines)))
    lands = enumerate(("Chile", "Kenya", "Norway"))
    ranges = (f"10.{n}.0.0,10.{n}.255.255,{land}" for n, land in lands)
    write(folder / "networks.csv", ["first,last,country", *ranges])
    deploys = (f"{MARCH + timedelta(hours=100 * n):%FT%TZ},v{n + 1}" for n in range(3))
    write(folder / "deploys.csv", ["since,version", *deploys])


def articles(folder: Path, scale: int, dice: random.Random) -> None:
    """A third are copies of an earlier one, with the last word changed."""
    words = [word for topic in TOPICS.values() for word in topic.split()]
    texts: list[list[str]] = []
    for n in range(12 * scale):
        copy = n % 3 == 2
        texts.append([*dice.choice(texts)[:-1], "again"] if copy else dice.choices(words, k=40))
    rows = (json.dumps({"id": n, "text": " ".join(text)}) for n, text in enumerate(texts))
    write(folder / "articles.jsonl", rows)


def points(folder: Path, scale: int, dice: random.Random) -> None:
    centres = [(0, 0, 0), (6, 1, 0), (2, 7, 3)]
    places = ([round(dice.gauss(x, 1), 2) for x in dice.choice(centres)] for _ in range(30 * scale))
    write(folder / "points.jsonl", (json.dumps({"id": n, "at": p}) for n, p in enumerate(places)))


def records(folder: Path, scale: int, dice: random.Random) -> None:
    with (folder / "records.bin").open("wb") as file:
        for n in range(200 * scale):
            file.write(dice.randbytes(10) + f"{n:090}".encode())


def images(folder: Path, scale: int, dice: random.Random) -> None:
    """Views of one made-up coast, 1,024 by 768 metres at any scale. Autumn turns it brown."""
    from PIL import Image, ImageChops, ImageDraw, PngImagePlugin

    size = (1024, 768)
    heights = Image.new("L", size, 128)
    for cells, weight in ((4, 1), (12, 0.35), (40, 0.15), (160, 0.06)):
        noise = Image.frombytes("L", (cells, cells), dice.randbytes(cells * cells))
        heights = Image.blend(heights, noise.resize(size, Image.Resampling.BICUBIC), weight)
    bands = {100: (30, 70, 140), 112: (70, 130, 180), 120: (220, 205, 150), 256: (70, 140, 70)}
    colours = [next(c for top, c in bands.items() if height < top) for height in range(256)]
    shade = heights.point(lambda height: 170 + height % 24 * 3).convert("RGB")
    heights.putpalette([part for colour in colours for part in colour])
    summer = ImageChops.multiply(heights.convert("RGB"), shade)
    for ring in range(60, 700, 90):  # Lines that would show a misplaced tile.
        ImageDraw.Draw(summer).circle((512, 384), ring, outline="white", width=2)
    autumn = Image.blend(summer, Image.new("RGB", size, (200, 110, 30)), 0.25)

    def view(season: Image.Image, box: tuple[int, int, int, int], metres: int) -> Image.Image:
        return season.crop(box).reduce(metres)

    for name in ("orbit", "aerial"):
        (folder / name).mkdir(exist_ok=True)
    for name, season, box, taken in (
        ("east", autumn, (560, 0, 1024, 768), "2023-10-20"),
        ("west", summer, (0, 0, 704, 768), "2023-06-02"),
    ):
        header = PngImagePlugin.PngInfo()
        for key, value in {"west": box[0], "north": box[1], "metres": 8, "taken": taken}.items():
            header.add_text(key, str(value))
        view(season, box, 8).save(folder / "orbit" / f"{name}.png", pnginfo=header)
    catalog = ["file,west,north,metres,taken"]
    for name, season, box, taken in (
        ("bay.jpg", autumn, (380, 300, 680, 560), "2022-10-11"),
        ("town.jpg", summer, (150, 120, 470, 400), "2021-07-30"),
    ):
        view(season, box, 1).save(folder / "aerial" / name, quality=70)
        catalog.append(f"{name},{box[0]},{box[1]},1,{taken}")
    write(folder / "aerial.csv", catalog)


def make(folder: Path, scale: int = 1) -> None:
    for part in (texts, graphs, incomes, fleet, clicks, shop, articles, points, records, images):
        part(folder, scale, random.Random(part.__name__))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    make(Path(sys.argv[1]), *map(int, sys.argv[2:]))
