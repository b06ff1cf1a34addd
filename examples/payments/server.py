"""A stand-in payments API that honours Idempotency-Key. Its payments are fictional.

Usage: PAYMENTS_TOKEN=... python3 server.py [PORT]
"""

import json
import os
import re
import sys
from dataclasses import asdict, dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

Answer = tuple[HTTPStatus, object]


@dataclass
class Payment:
    id: str
    paid_cents: int
    refunded_cents: int = 0
    currency: str = "EUR"
    risk_score: float = 0.02


AUTHORIZATION = "Bearer " + os.environ["PAYMENTS_TOKEN"]
PAYMENTS = {p.id: p for p in [Payment("pay_1001", 5990), Payment("pay_1002", 129900)]}
# A real back end stores these in the same transaction as the refund.
ANSWERS_BY_KEY: dict[str, Answer] = {}


def refund(payment: Payment, cents: int, approved_by: str) -> Answer:
    left = payment.paid_cents - payment.refunded_cents
    if not 0 < cents <= left:
        return HTTPStatus.UNPROCESSABLE_ENTITY, {"error": f"{left} cents are left"}
    payment.refunded_cents += cents
    return HTTPStatus.CREATED, {"cents": cents, "approved_by": approved_by}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if payment := self.find(r"/payments/(\w+)"):
            self.answer(HTTPStatus.OK, asdict(payment))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if payment := self.find(r"/payments/(\w+)/refunds"):
            key = self.headers["Idempotency-Key"]
            if key not in ANSWERS_BY_KEY:
                answer = refund(payment, body["cents"], body["approved_by"])
                ANSWERS_BY_KEY[key] = answer
            self.answer(*ANSWERS_BY_KEY[key])

    def find(self, pattern: str) -> Payment | None:
        """The payment that the path names. If there is none, a refusal has been sent."""
        match = re.fullmatch(pattern, self.path)
        if self.headers["Authorization"] != AUTHORIZATION:
            self.answer(HTTPStatus.UNAUTHORIZED, {"error": "wrong token"})
        elif match and match[1] in PAYMENTS:
            return PAYMENTS[match[1]]
        else:
            self.answer(HTTPStatus.NOT_FOUND, {"error": "no such payment"})
        return None

    def answer(self, status: HTTPStatus, content: object) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8402
    with HTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
