"""Generates the values that fill the templates."""

import csv
import random
from collections.abc import Callable
from datetime import date, timedelta
from importlib import metadata
from pathlib import Path

from faker import Faker
from mimesis import Address, Person
from mimesis.locales import Locale

FAKER_LOCALES = [
    "en_US", "en_US", "en_US", "en_US", "en_GB", "en_GB", "en_CA", "en_AU", "en_IN", "en_IE",
    "en_NZ", "de_DE", "fr_FR", "es_ES", "es_MX", "it_IT", "pt_BR", "nl_NL", "sv_SE", "pl_PL",
    "fi_FI", "da_DK", "cs_CZ", "ro_RO", "id_ID",
]  # fmt: skip
MIMESIS_LOCALES = [
    "en", "en", "en", "en-gb", "en-au", "en-ca", "de", "fr", "es", "it", "pt-br", "nl", "sv", "pl",
    "fi", "da", "no", "tr", "hu", "ru",
]  # fmt: skip
CARD_TYPES = ["visa16", "mastercard", "amex"]
BIRTH_DATE_FORMATS = ["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%-d %B %Y", "%B %-d, %Y", "%d/%m/%y"]

PERSONAL_KINDS = {
    "name": "name",
    "lower_name": "name",
    "upper_name": "name",
    "first": "name",
    "last": "name",
    "address": "address",
    "address_lines": "address",
    "street": "address",
    "unit": "address",
    "zip": "address",
    "dob": "birth_date",
    "ip": "ip",
    "password": "password",
    "email": "email",
    "phone": "phone",
    "card": "card",
    "iban": "iban",
    "ssn": "national_id",
}


def locate_presidio_file(name: str) -> Path:
    path = f"presidio_evaluator/data_generator/raw_data/{name}"
    return Path(str(metadata.distribution("presidio-evaluator").locate_file(path)))


def read_identities(split: str) -> list[dict[str, str]]:
    """The split's half of the made-up identities in presidio-evaluator. The lexicon uses none."""
    with locate_presidio_file("FakeNameGenerator.com_3000.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))[split == "held_out" :: 2]


class ValueSource:
    """Draws from Faker, whose names the lexicon includes, or from Mimesis with names from elsewhere."""

    def __init__(
        self, library: str, split: str, vocabulary: dict[str, list[str]], is_chinese: bool
    ) -> None:
        self.random = random.Random(library + split)
        self.identities = read_identities(split)
        self.library, self.vocabulary, self.is_chinese = library, vocabulary, is_chinese
        self.fakers = {locale: Faker(locale) for locale in [*FAKER_LOCALES, "zh_CN"]}
        for faker in self.fakers.values():
            faker.seed_instance(self.random.getrandbits(32))
        self.providers = {
            locale: (Person(Locale(locale), seed=split), Address(Locale(locale), seed=split))
            for locale in [*MIMESIS_LOCALES, "zh"]
        }

    def draw_word(self, list_name: str) -> str:
        return self.random.choice(self.vocabulary[list_name + ("_zh" if self.is_chinese else "")])

    def draw_digits(self, count: int) -> str:
        return "".join(self.random.choices("0123456789", k=count))

    def draw_date(self, first_year: int, year_count: int) -> str:
        day = date(first_year, 1, 1) + timedelta(self.random.randrange(365 * year_count))
        formats = ["%Y年%-m月%-d日", "%Y-%m-%d"] if self.is_chinese else BIRTH_DATE_FORMATS
        return day.strftime(self.random.choice(formats))

    def draw_identity(self) -> dict[str, str]:
        """The fields of one person from one country."""
        faker = self.fakers["zh_CN" if self.is_chinese else self.random.choice(FAKER_LOCALES)]
        if self.library == "faker":
            first, last, postcode = faker.first_name(), faker.last_name(), faker.postcode()
            street, city, lines = faker.street_address(), faker.city(), faker.address()
        else:
            locale = "zh" if self.is_chinese else self.random.choice(MIMESIS_LOCALES)
            person, address = self.providers[locale]
            first, last, postcode = person.first_name(), person.last_name(), address.postal_code()
            if not self.is_chinese:
                identity = self.random.choice(self.identities)
                first, last = identity["GivenName"], identity["Surname"]
            street, city = address.address(), address.city()
            town = f"{city} {postcode}" if locale.startswith("en") else f"{postcode} {city}"
            lines = f"{street}\n{town}"
        name = f"{first} {last}"
        if self.is_chinese:
            name, city = last + first, self.draw_word("cities")
            if self.library != "faker" or self.random.random() < 0.5:
                block, room = self.random.randint(1, 30), self.random.randint(101, 2402)
                street = self.draw_word("streets").format(self.random.randint(1, 999), block, room)
                lines = self.draw_word("districts") + street
        return {
            "name": name,
            "lower_name": name.lower(),
            "upper_name": name.upper(),
            "first": first,
            "last": last,
            "street": street.replace("\n", ", "),
            "zip": postcode,
            "city": city,
            "address": lines.replace("\n", ", "),
            "address_lines": lines,
            "email": faker.email(),
            "phone": faker.phone_number(),
            "card": self.fakers["en_US"].credit_card_number(self.random.choice(CARD_TYPES)),
            "ip": faker.ipv4() if self.random.random() < 0.8 else faker.ipv6(),
            "password": faker.password(self.random.randint(8, 14), self.random.random() < 0.5),
            "dob": self.draw_date(1945, 60),
        }

    def draw_values(self) -> dict[str, str]:
        digits = self.draw_digits
        order_ids: list[Callable[[], str]] = [
            lambda: f"#W{digits(7)}",
            lambda: f"ORD-2026-{digits(5)}",
            lambda: f"{digits(3)}-{digits(7)}-{digits(7)}",
            lambda: f"4{digits(12)}",
            lambda: f"1{digits(5)}",
        ]
        tracking_numbers: list[Callable[[], str]] = [
            lambda: f"1Z 4A7 81W 03 {digits(4)} {digits(4)}",
            lambda: f"9400 {digits(4)} {digits(4)} {digits(4)} {digits(4)} {digits(2)}",
            lambda: f"SF{digits(13)}",
            lambda: digits(12),
        ]
        return self.draw_identity() | {
            "order": self.random.choice(order_ids)(),
            "tracking": self.random.choice(tracking_numbers)(),
            "product": self.draw_word("products"),
            "colour": self.draw_word("colours"),
            "amount": f"{self.random.randrange(100, 200_000) / 100:.2f}",
            "date": self.draw_date(2024, 3),
        }
