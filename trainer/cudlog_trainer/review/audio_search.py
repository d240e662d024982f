"""The search for audio that runs while the page is in use."""

import threading
from pathlib import Path

from cudlog.errors import CudlogError
from cudlog_herd.audio_catalogue import registration
from cudlog_herd.audio_catalogue.paths import format_path
from cudlog_herd.store.database import HerdConnection
from cudlog_trainer.review.context import HerdSource


class AudioSearch:
    """Refreshes the catalogue in a thread, because hashing new recordings can take minutes."""

    def __init__(self, source: HerdSource) -> None:
        self._source, self._lock = source, threading.Lock()
        self._is_requested = self.is_running = False
        self._herd_version: tuple[object, ...] = ()
        self.current_name = ""
        self.result = registration.CatalogueResult()

    def start(self) -> None:
        """If a search is running, another follows it."""
        with self._lock:
            self._is_requested = True
            if not self.is_running:
                self.is_running = True
                threading.Thread(target=self._run_searches, daemon=True).start()

    def start_if_synced(self, herd: HerdConnection) -> None:
        """Start unless the herd's data and audio sources are as they were at the last call."""
        version = herd.execute(
            "SELECT count(*), total(revision), total(end_ms), (SELECT count(*) FROM audio_sources)"
            " FROM streams"
        ).fetchone()
        if version != self._herd_version:
            self._herd_version = version
            self.start()

    def _run_searches(self) -> None:
        while True:
            with self._lock:
                self.is_running, self._is_requested = self._is_requested, False
                if not self.is_running:
                    return
            try:
                with self._source.open() as (herd, _):
                    self.result = registration.refresh_catalogue(herd, self._set_current_file)
            except (CudlogError, OSError) as error:
                self.result = registration.CatalogueResult(warnings=[str(error)])

    def _set_current_file(self, path: Path) -> None:
        self.current_name = format_path(path.name)
