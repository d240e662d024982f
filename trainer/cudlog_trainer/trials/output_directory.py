"""The files of `trial-stats --output`."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context

from cudlog.system.output_files import check_output_file
from cudlog_trainer.data.generated_files import GeneratedFiles
from cudlog_trainer.data.plot_files import check_plot_path, save_figure
from cudlog_trainer.trials import figures
from cudlog_trainer.trials.analysis import TrialAnalysis
from cudlog_trainer.trials.methods import format_methods
from cudlog_trainer.trials.sources import HerdDetails
from cudlog_trainer.trials.tables import build_journal_table, build_result_rows
from cudlog_trainer.trials.workbook import write_workbook

PAGE_NAME, WORKBOOK_NAME, METHODS_NAME = "table.html", "table.xlsx", "methods.txt"
_RESIDUALS_NAME, _DIURNAL_NAMES = "residuals.png", ("diurnal.png", "diurnal.pdf")
_GENERATED_FILES = GeneratedFiles(".cudlog-checksums")


def check_trial_outputs(
    directory: Path, input_paths: Sequence[Path], *, has_herd: bool, replace: bool
) -> None:
    """Raise OutputError if `write_trial_outputs` would. Call it before any slow work."""
    for name in (PAGE_NAME, WORKBOOK_NAME, METHODS_NAME):
        check_output_file(
            directory / name,
            replace=replace,
            is_generated=_GENERATED_FILES.is_unedited,
            input_paths=input_paths,
        )
    for name in (_RESIDUALS_NAME, *_DIURNAL_NAMES * has_herd):
        check_plot_path(directory / name, replace=replace)


def write_trial_outputs(
    directory: Path, analysis: TrialAnalysis, herd: HerdDetails | None, *, replace: bool
) -> None:
    """Write the tables, the methods paragraph, the residual plots and any diurnal figure."""
    table, methods = build_journal_table(analysis, herd), format_methods(analysis, herd)
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template(PAGE_NAME).render(
        table=table,
        methods=methods,
        notes=analysis.notes,
        origin=herd and figures.describe_origin(herd.profiles),
        unit_name=analysis.layout.unit_name,
    )
    for name, text in ((PAGE_NAME, page), (METHODS_NAME, methods)):
        with _GENERATED_FILES.open_output(directory / name, replace=replace) as path:
            path.write_text(f"{text}\n", encoding="utf-8")
    sheets = {
        name: build_result_rows(analysis, name.lower()) for name in ("Means", "Tests", "Pairs")
    }
    sheets["Data"] = [{**record.levels, **record.values} for record in analysis.records]
    if herd and (excluded_days := herd.list_excluded_days()):
        sheets["Excluded days"] = excluded_days
    with _GENERATED_FILES.open_output(directory / WORKBOOK_NAME, replace=replace) as path:
        write_workbook(path, table, sheets)
    with rc_context(figures.STYLE):
        figure = figures.draw_residual_figure(analysis.results)
        save_figure(figure, directory / _RESIDUALS_NAME, replace=replace)
        if herd:
            figure = figures.draw_diurnal_figure(analysis.layout, herd.profiles)
            for name in _DIURNAL_NAMES:
                save_figure(figure, directory / name, replace=replace, dpi=300)
