"""What a lake may know of patients: identifiers behind a key, and nothing of those who were forgotten."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from mammospark.lake.store import Store
from mammospark.records import WrongCall

HASHED = ("patient_id", "study_id", "series_id", "lesion_id", "instance_id")
_LEAST_KEY = 16
_ANY = "\0any"


@dataclass(frozen=True)
class Tombstones:
    """Salted hashes of what was forgotten. They tell whether a given thing was, and list nothing."""

    salt: str
    tokens: frozenset[str]

    @classmethod
    def of(cls, lake: Store) -> Tombstones:
        return cls(lake.setting("salt"), frozenset(lake.lookup("forgotten")["token"].to_pylist()))

    def token(self, *parts: str | None) -> str:
        return hashlib.sha256("\n".join([self.salt, *(part or "" for part in parts)]).encode()).hexdigest()

    def has(self, *parts: str | None) -> bool:
        return bool(self.tokens) and self.token(*parts) in self.tokens

    def for_patient(self, patient_id: str, site: str | None, issuer: str | None, alone: bool) -> Iterator[str]:
        """All rows that would be taken for hers. `alone` says that no namesake shares her site."""
        # Within a site, files with no issuer join the only issuer that uses their identifier.
        for stated in {issuer, *([None if issuer else _ANY] if alone else [])}:
            yield self.token("patient", patient_id, site, stated)
        # An outcome may leave out her site or issuer, or give the site as its issuer.
        for place in product({site, None}, {issuer, site, None}):
            yield self.token("outcome", patient_id, *place)

    def has_patient(self, row: dict[str, Any]) -> bool:
        who = row.get("patient_id"), row.get("site")
        if "stated_issuer" in row:
            return self.has("outcome", *who, row["stated_issuer"])
        return self.has("patient", *who, row.get("issuer")) or self.has("patient", *who, _ANY)


@dataclass(frozen=True)
class Admission:
    """Every row that names a patient comes into a lake through here."""

    key: bytes | None
    forgotten: Tombstones

    @classmethod
    def to(cls, lake: Store, key_file: Path | None) -> Admission:
        """A lake keeps the key, or the lack of one, that it was first filled with: another would split each patient."""
        admission = cls(None if key_file is None else _key(key_file), Tombstones.of(lake))
        fingerprint, known = admission.hashed(lake.setting("salt")) if admission.key else "", lake.setting("key")
        if fingerprint != known and lake.is_empty():
            lake.configure(key=fingerprint)
        elif fingerprint != known:
            raise WrongCall(
                f"--key-file {key_file}: this lake's identifiers are not hashed; ingest into a new lake"
                if not known
                else f"this lake's identifiers are hashed with {'another' if key_file else 'a'} key: "
                "give --key-file the one that it was made with"
            )
        return admission

    def hashed(self, identifier: str) -> str:
        return hmac.new(self.key, identifier.encode(), "sha256").hexdigest()[:32] if self.key else identifier

    def disguised(self, row: dict[str, Any]) -> dict[str, Any]:
        return row | {name: self.hashed(row[name]) for name in HASHED if row.get(name)} if self.key else row

    def __call__(self, row: dict[str, Any]) -> dict[str, Any] | None:
        """The row as it is stored, or None for a forgotten patient's."""
        row = self.disguised(row)
        return None if self.forgotten.has_patient(row) else row


def _key(file: Path) -> bytes:
    try:
        key = file.read_bytes().strip()
    except OSError as error:
        raise WrongCall(f"--key-file {file}: {error.strerror}") from None
    if len(key) < _LEAST_KEY:
        raise WrongCall(f"--key-file {file}: a key needs {_LEAST_KEY} bytes or more; `openssl rand -hex 32` makes one")
    return key
