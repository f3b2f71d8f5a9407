"""What a token may allow."""

NETWORK_VIEW = "network.view"
ANALYSIS_RUN = "analysis.run"
SCADA_VIEW = "scada.view"
SCADA_CLEAN = "scada.clean"
WEB_SEARCH = "web.search"
GEOCODE = "geocode"
TASKS_VIEW = "tasks.view"
TASKS_MANAGE = "tasks.manage"
TASKS_EXECUTE = "tasks.execute"

ALL = (
    NETWORK_VIEW,
    ANALYSIS_RUN,
    SCADA_VIEW,
    SCADA_CLEAN,
    WEB_SEARCH,
    GEOCODE,
    TASKS_VIEW,
    TASKS_MANAGE,
    TASKS_EXECUTE,
)
