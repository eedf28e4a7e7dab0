"""Writes the data of the guides. Every person, firm and message in it is made up."""

import random
from collections import Counter
from itertools import combinations, product
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
GIVEN = "Ada Ben Cleo Dev Elif Femi Gus Hana Ivo Jun Kai Lena Mateo Nora Omar Priya Rosa Sami Tomas Uma Vera Wei Yara"
FAMILY = "Abara Berg Costa Dahl Endo Fox Gill Haddad Ito Jensen Kim Lund Moreau Novak Okafor Park Rao Silva Toth Wolf"
STREETS = "Alder Birch Canal Dock Ferry Grove Mill Quarry Rope Weir"


def people(draw, count):
    return draw.sample([" ".join(name) for name in product(GIVEN.split(), FAMILY.split())], count)


def office(draw):
    """Emails follow the departments, but for Legal and Finance, who work as one."""
    sizes = {"Engineering": 34, "Sales": 26, "Support": 20, "Finance": 10, "Legal": 6}
    staff = pd.DataFrame({"Name": people(draw, sum(sizes.values())), "Department": [*Counter(sizes).elements()]})
    staff["Years"] = [draw.randint(1, 3 if department == "Support" else 12) for department in staff["Department"]]
    circles = dict(zip(staff["Name"], staff["Department"].replace("Legal", "Finance"), strict=True))
    rows = [
        (*draw.sample(pair, 2), draw.randint(1, 30 if together else 8))
        for pair in combinations(circles, 2)
        if draw.random() < (0.45 if (together := circles[pair[0]] == circles[pair[1]]) else 0.02)
    ]
    with pd.ExcelWriter(HERE / "office.xlsx") as book:
        pd.DataFrame(sorted(rows), columns=["From", "To", "Emails"]).to_excel(book, sheet_name="Emails", index=False)
        staff.sort_values("Name").to_excel(book, sheet_name="Staff", index=False)


# For each subject: how many tickets it has, and their choices of a problem, a detail and a request.
SUBJECTS = [
    (
        110,
        "My card was charged twice|The invoice has the wrong amount|You charged my card again|The invoice is missing",
        "on the last invoice|in this month's payment|with the yearly payment|according to my bank",
        "refund the payment|send a corrected invoice|refund my card|explain the amount charged",
    ),
    (
        90,
        "My parcel has not arrived|The courier left the parcel outside|The parcel is lost|The delivery was late",
        "after a week of tracking|despite express delivery|says the courier|on the delivery date",
        "send a new parcel|call the courier|update the tracking|book another delivery",
    ),
    (
        70,
        "I forgot my password|My account is locked|The login code never comes|The password reset link has expired",
        "at every login|on my second account|since the password change|after three login attempts",
        "reset my password|unlock my account|send a login code|email a reset link",
    ),
    (
        50,
        "The app crashes|The screen freezes in the app|The app drains my battery|The app shows a blank screen",
        "on my Android phone|on the start screen|since the new version|whenever the phone sleeps",
        "fix the app|bring back the previous version|read the crash report|test it on a phone",
    ),
]


def tickets(draw):
    texts = []
    for count, *parts in SUBJECTS:
        for _ in range(count):
            problem, detail, request = (draw.choice(part.split("|")) for part in parts)
            texts.append(f"{problem} {detail}. {draw.choice(['Please', 'Could you', 'Kindly'])} {request}.")
    draw.shuffle(texts)
    pd.DataFrame({"text": texts}).to_csv(HERE / "tickets.csv", index=False)


def customers(draw):
    """Three systems, each with most customers once. Some customers share a home and a family name."""
    streets = [" ".join(street) for street in product(STREETS.split(), ["Road", "Street", "Lane"])]
    homes, rows = {}, []
    for number, name in enumerate(people(draw, 120)):
        family = name.split()[1]
        if family not in homes or draw.random() < 0.7:
            homes[family] = f"{draw.randint(1, 199)} {draw.choice(streets)}"
        for system in draw.sample(["shop", "billing", "support"], draw.choice([1, 2, 3, 3])):
            at = draw.randrange(1, len(name))
            written = draw.choice(
                [name, name, name.upper(), ", ".join(name.split()[::-1]), name[:at] + name[at] + name[at:]]
            )
            short = homes[family].replace("Road", "Rd").replace("Street", "St").replace("Lane", "Ln")
            rows.append((system, written, draw.choice([homes[family], short]), number))
    draw.shuffle(rows)
    pd.DataFrame(rows, columns=["system", "name", "address", "person"]).to_csv(HERE / "customers.csv", index=False)


def teams(draw):
    """Four teams. In month 4 one splits, and in month 7 two others merge."""
    names, rows = people(draw, 72), []
    for month in range(1, 10):
        team = [0] * 16 + [4 if month >= 4 else 0] * 10 + [1] * 18 + [2] * 16 + [2 if month >= 7 else 3] * 12
        for (first, own), (second, other) in combinations(zip(names, team, strict=True), 2):
            if draw.random() < (0.5 if own == other else 0.01):
                rows.append((first, second, month))
    pd.DataFrame(rows, columns=["source", "target", "month"]).to_csv(HERE / "meetings.csv", index=False)


for write in (office, tickets, customers, teams):
    write(random.Random(0))
