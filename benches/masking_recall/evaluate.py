"""Measures the recall and the false masks of `countersign mask`. docs/privacy.md gives the method."""

import argparse
import json
import random
import re
import subprocess
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from values import PERSONAL_KINDS, ValueSource, locate_presidio_file, read_identities

SAMPLES_PER_TEMPLATE = 30
FILES_PER_PROCESS = 500
SLOT = re.compile(r"<([a-z_]+)(\d?)>")
PLACEHOLDER = re.compile(r"\[[A-Z_]+_(?:[a-z]\d){3,}\]")
PRESIDIO_SLOTS = {
    "name": "person name name_male name_female",
    "first": "first_name first_name_male first_name_female first_name_nonbinary",
    "last": "last_name last_name_male last_name_female",
    "title": "prefix prefix_male prefix_female",
    "address": "address",
    "street": "street",
    "city": "city",
    "zip": "postcode zipcode",
    "email": "email",
    "phone": "phone_number",
    "card": "credit_card_number",
    "ip": "ip_address",
    "country": "country",
    "company": "organization",
    "town": "town",
}
HELD_OUT_SLOTS = {
    "unit": "secondary_address",
    "dob": "date_of_birth",
    "iban": "iban",
    "ssn": "ssn",
    "date": "date_time",
    "street_name": "street_name",
    "number": "age building_number us_driver_license",
    "state": "state_abbr",
    "year": "year",
    "weekday": "day_of_week",
    "job": "job",
    "nationality": "nationality nation_plural nation_woman",
    "url": "url",
}
# Every other slot is neither personal nor required.
REQUIRED_SLOTS = {"order", "tracking", "product", "colour", "amount", "date", "city"}


@dataclass
class Sample:
    text: str
    # The text without its personal values.
    remainder: str
    # Each value with its slot's name.
    personal_values: list[tuple[str, str]]
    required_values: list[tuple[str, str]]


def fill_template(template: str, people: list[dict[str, str]]) -> Sample:
    """`<name>` is filled from the first of `people`, and `<name2>` from the second."""
    sample = Sample("", "", [], [])
    offset = 0
    for slot in SLOT.finditer(template):
        value = people[int(slot[2] or 1) - 1].get(slot[1])
        if value is None:
            continue
        if template.startswith(("{", "[")):
            value = json.dumps(value, ensure_ascii=False)[1:-1]
        is_personal = slot[1] in PERSONAL_KINDS
        if is_personal or slot[1] in REQUIRED_SLOTS:
            values = sample.personal_values if is_personal else sample.required_values
            values.append((slot[1], value))
        sample.text += template[offset : slot.start()] + value
        sample.remainder += template[offset : slot.start()] + (" " if is_personal else value)
        offset = slot.end()
    sample.text += template[offset:]
    sample.remainder += template[offset:]
    return sample


def generate_samples(split: str, group: str) -> Iterator[Sample]:
    document = tomllib.loads((Path(__file__).parent / f"{split}.toml").read_text("utf-8"))
    for library in ["faker", "mimesis"]:
        source = ValueSource(library, split, document["vocabulary"], group == "chinese")
        for template in document["templates"][group] * SAMPLES_PER_TEMPLATE:
            yield fill_template(template, [source.draw_values() for _ in range(3)])


def generate_presidio_samples(split: str) -> Iterator[Sample]:
    """The templates of presidio-evaluator. Those with a slot in HELD_OUT_SLOTS are held out."""
    rows = read_identities(split)
    slots, held_out_slots = (
        {alias: slot for slot, aliases in table.items() for alias in aliases.split()}
        for table in (PRESIDIO_SLOTS | HELD_OUT_SLOTS, HELD_OUT_SLOTS)
    )
    generator, source = random.Random(1), ValueSource("faker", split, {}, is_chinese=False)
    faker = source.fakers["en_US"]

    def draw_person() -> dict[str, str]:
        row = generator.choice(rows)
        return source.draw_identity() | {
            "name": f"{row['GivenName']} {row['Surname']}",
            "first": row["GivenName"],
            "last": row["Surname"],
            "title": row["Title"],
            "address": f"{row['StreetAddress']}, {row['City']}, {row['State']} {row['ZipCode']}",
            "street": row["StreetAddress"],
            "city": row["City"],
            "zip": row["ZipCode"],
            "phone": row["TelephoneNumber"],
            "country": row["CountryFull"],
            "company": row["Company"],
            "town": row["City"],
            "unit": faker.secondary_address(),
            "iban": faker.iban(),
            "ssn": faker.ssn(),
            "date": source.draw_date(2024, 3),
            "street_name": faker.street_name(),
            "number": str(generator.randrange(18, 90)),
            "state": row["State"],
            "year": str(generator.randrange(1970, 2027)),
            "weekday": faker.day_of_week(),
            "job": faker.job(),
            "nationality": generator.choice(["Danish", "Kenyan", "Peruvian", "Thai"]),
            "url": faker.url(),
        }

    for line in locate_presidio_file("templates.txt").read_text("utf-8", "replace").splitlines():
        template = line.replace("\\n", "\n")
        template = template.replace("{{building_number}} {{street_name}}", "{{street}}")
        # A city that follows a street is part of an address, so it is neither required nor counted.
        template = re.sub(r"((?:street|street_name|address)\}\}\W*)\{\{city", r"\1{{town", template)
        aliases = re.findall(r"\{\{(\w+)\}\}", template)
        if not aliases or any(alias in held_out_slots for alias in aliases) != (
            split == "held_out"
        ):
            continue
        for index, alias in enumerate(aliases):
            template = template.replace(f"{{{{{alias}}}}}", f"<{slots[alias]}{index % 9 + 1}>", 1)
        for _ in range(SAMPLES_PER_TEMPLATE):
            yield fill_template(template, [draw_person() for _ in aliases])


def mask_samples(binary: Path, samples: list[Sample]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "countersign.toml")
        config_path.write_text("")
        for start in range(0, len(samples), FILES_PER_PROCESS):
            paths = []
            for index, sample in enumerate(samples[start : start + FILES_PER_PROCESS]):
                paths.append(Path(directory, f"{index}.txt"))
                paths[-1].write_text(sample.text, "utf-8")
            command = [str(binary.resolve()), "mask", "--json", *map(str, paths)]
            environment = {"COUNTERSIGN_HOME": directory, "HOME": directory}
            output = subprocess.check_output(command, env=environment)
            yield from (json.loads(line)["text"] for line in output.splitlines())


def count_words(text: str) -> Counter[str]:
    """Each Han character counts as a word."""
    return Counter(re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", text.replace("\\n", " ")))


def report_group(title: str, binary: Path, samples: list[Sample], prints_errors: bool) -> None:
    totals: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    for sample, masked in zip(samples, mask_samples(binary, samples), strict=True):
        visible = PLACEHOLDER.sub(" ", masked)
        leaked_words = count_words(visible) - count_words(sample.remainder)
        outcomes = [
            (PERSONAL_KINDS[slot], value, bool(leaked_words & count_words(value)))
            for slot, value in sample.personal_values
        ] + [
            ("required", value, visible.count(value) < sample.remainder.count(value))
            for _, value in sample.required_values
        ]
        for kind, value, is_error in outcomes:
            totals[kind] += 1
            errors[kind] += is_error
            if is_error and prints_errors:
                print(f"{title} {kind}: {value!r} in {PLACEHOLDER.sub('■', masked)!r}")
    required_count, false_count = totals.pop("required"), errors.pop("required")
    kinds = ", ".join(f"{kind} {1 - errors[kind] / totals[kind]:.0%}" for kind in sorted(totals))
    print(
        f"{title}: recall {1 - errors.total() / totals.total():.1%} of {totals.total()}, "
        f"false masks {false_count / required_count:.2%} of {required_count} ({kinds})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("split", choices=["tuning", "held_out"])
    parser.add_argument("--errors", action="store_true", help="print each miss and false mask")
    arguments = parser.parse_args()
    names = ["records", "english", "chinese"]
    groups = {name: list(generate_samples(arguments.split, name)) for name in names}
    groups["presidio"] = list(generate_presidio_samples(arguments.split))
    for title, samples in groups.items():
        report_group(title, arguments.binary, samples, arguments.errors)


if __name__ == "__main__":
    main()
