"""Download the Merck data sets from their publisher."""

import shutil
import urllib.request
import zipfile
from pathlib import Path

from surrolab.core import InputError
from surrolab.pipeline.script import run_job


def main(archive: Path, *, url: str, place: str) -> None:
    hint = f"Download it with a browser, and save it as {place}."
    try:
        with urllib.request.urlopen(url, timeout=60) as response, archive.open("wb") as file:
            shutil.copyfileobj(response, file)
    except OSError as error:
        raise InputError(f"Cannot fetch {url} ({error}). {hint}") from None
    if not zipfile.is_zipfile(archive):
        raise InputError(f"{url} did not return a zip file. {hint}")


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
