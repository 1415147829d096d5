"""What one request's tokens cost: the model's price, on the terms that the request chose."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

from leeboard.files.text import well_formed
from leeboard.guards.refusals import Refusal
from leeboard.guards.requests import Request
from leeboard.models.base import Usage
from leeboard.models.prices import REGIONAL, Price, find_price
from leeboard.models.wire import Json, dig
from leeboard.runtime.account import Account, PriceList

_STANDARD_TIERS = (None, "auto", "default", "standard", "standard_only", "on_demand", "flex")
"""None costs more than the listed price."""
_DEARER_TIERS = ("priority", "fast", "ultrafast")


class Pricing:
    """Not safe across threads."""

    def __init__(self, account: Account, overrides: PriceList | None) -> None:
        self._account = account
        self._overrides = overrides or {}
        self._listed: dict[str, Price | None] = {}
        self._defaults: dict[tuple[str, str], Json] = defaultdict(dict)
        """The dearer terms that an account turned out to have, for requests that name none."""
        self._markups: dict[tuple[str, str], Decimal] = defaultdict(lambda: Decimal(1))
        """The most that a gateway has billed, as a multiple of the listed price."""

    def worst(self, request: Request, allowance: int) -> Price | None:
        """The price to reserve at. An allowance is counted as input but may be spent as output."""
        price = self._price(request)
        if price is None:
            if self._account.ledger.limits.cost is None:
                return None
            model = request.model_name
            tier = "".join(f" in its {name} tier" for name in self._tier(request).values())
            raise Refusal(
                "refused",
                f"a cost limit needs a price for {model}{tier}, and none is known. Give one in "
                f"dollars a million tokens (--price {model}=IN,OUT), or limit tokens with --budget",
            )
        millions = Decimal(allowance) / 1_000_000
        return price.times(self._markups[request.address, request.model]).altered(
            lambda p: {"request": p.request + millions * max(Decimal(0), p.output - p.input)}
        )

    def bill(self, request: Request, usage: Usage, reply: Json) -> Usage:
        """The usage with its cost, on the terms that the reply says were used."""
        key, asked = (request.address, request.model), request.body
        before = self._price(request)
        if (
            asked.get("service_tier") in (None, "auto")
            and reply.get("service_tier") in _DEARER_TIERS
        ):
            self._defaults[key]["service_tier"] = reply["service_tier"]
        if not asked.get("inference_geo") and dig(reply, "usage", "inference_geo") == "us":
            self._defaults[key]["inference_geo"] = "us"
        price = self._price(request) or before
        if price is None:
            return usage
        self._markups[key] = max(self._markups[key], price.markup(usage))
        return replace(usage, cost=float(price.cost(usage)))

    def _term(self, request: Request, name: str) -> object:
        asked = request.body.get(name)
        default = self._defaults[request.address, request.model].get(name)
        return default if asked in (None, "auto") else asked

    def _tier(self, request: Request) -> dict[str, str]:
        terms = {name: self._term(request, name) for name in ("service_tier", "speed")}
        return {name: str(term) for name, term in terms.items() if term not in _STANDARD_TIERS}

    def _price(self, request: Request) -> Price | None:
        tier, address = self._tier(request), request.address + request.path
        label = ", ".join([f"{request.model_name} at {request.address}", *tier.values()])
        if label not in self._listed:
            found = find_price(request.model_name, self._overrides, address, tier)
            self._listed[label] = found
            if found or self._account.ledger.limits.cost is None:
                self._account.price(well_formed(label), address, found)
        price = self._listed[label]
        if price and self._term(request, "inference_geo") not in (None, "global"):
            price = price.times(REGIONAL)
        factor = request.cache_factor
        return price and price.altered(
            lambda p: {"cache_write": max(p.cache_write, factor * p.input)}
        )
