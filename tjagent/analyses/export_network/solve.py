import json

from tjagent.analyses.export_network.contract import (
    EXPORT_NETWORK,
    Export,
    ExportedFile,
    ExportRequest,
)
from tjagent.analyses.solving import solves
from tjagent.hydraulics.exporting import scenario_inp
from tjagent.hydraulics.notes import some_of
from tjagent.hydraulics.result_tables import result_tables
from tjagent.hydraulics.simulation import simulate
from tjagent.project.scenarios import duration_of, notes_for, stored_scenario, stored_variants
from tjagent.project.snapshot import Snapshot


@solves(EXPORT_NETWORK)
def export_network(snapshot: Snapshot, request: ExportRequest) -> Export:
    model, notes = snapshot.model, notes_for(snapshot, request.language)
    files, analysis_id = {}, None
    if request.analysis_id:
        run = snapshot.runs.get(request.analysis_id)
        files["analysis.json"] = run.stored.model_dump_json(indent=1)
        analysis_id = run.stored.analysis_id if run.state else None
    scenario = stored_scenario(snapshot, analysis_id)
    variants = stored_variants(snapshot, analysis_id) if analysis_id else []
    scenario = scenario.model_copy(update={"duration_h": duration_of(snapshot, scenario)})
    results = simulate(model, scenario)
    notes.warn_all(results.warnings)
    notes.progress("Writing the files", "生成文件")
    nodes, links = result_tables(results, notes)
    inp = scenario_inp(model, results, notes)
    for number, variant in enumerate(variants, 1):
        variant = variant.model_copy(update={"duration_h": scenario.duration_h})
        files[f"sweep-{number}.inp"] = scenario_inp(model, simulate(model, variant), notes)
    if aliases := json.loads(model.names_file.read_bytes())["ids"]:
        renamed = some_of([f"{name} → {alias}" for alias, name in aliases.items()], 3)
        files["renamed-ids.json"] = json.dumps(aliases, ensure_ascii=False, indent=1)
        notes.warn(
            f"The .inp file has short names for ids that EPANET cannot hold: {renamed}.",
            f".inp 文件中，EPANET 无法容纳的编号已改用短名：{renamed}。",
        )
    files = {"network.inp": inp, "nodes.csv": nodes, "links.csv": links} | files
    return Export(
        files=[ExportedFile(name=name, content=content) for name, content in files.items()],
        warnings=notes.warnings,
    )
