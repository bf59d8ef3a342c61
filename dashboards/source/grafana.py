"""The few shapes of Grafana's dashboard JSON that these dashboards use."""

from typing import Any

Json = dict[str, Any]

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
LEGEND = {"displayMode": "list", "placement": "bottom", "showLegend": True, "calcs": []}
TOOLTIP = {"mode": "multi", "sort": "desc"}
GRID_WIDTH = 24


def query(expr: str, legend: str = "") -> Json:
    return {"datasource": DATASOURCE, "expr": expr, "legendFormat": legend, "range": True, "instant": False}


def instant(expr: str, legend: str = "", form: str = "time_series") -> Json:
    return query(expr, legend) | {"range": False, "instant": True, "format": form}


def thresholds(base: str, *steps: tuple[float, str]) -> Json:
    """Field settings that colour a value by the last step it has reached."""
    levels = [{"value": value, "color": color} for value, color in [(None, base), *steps]]
    return {"color": {"mode": "thresholds"}, "thresholds": {"mode": "absolute", "steps": levels}}


def override(field: str, settings: Json) -> Json:
    properties = [{"id": key, "value": value} for key, value in settings.items()]
    return {"matcher": {"id": "byName", "options": field}, "properties": properties}


def dashed(name: str) -> list[Json]:
    return [override(name, {"custom.lineStyle": {"fill": "dash", "dash": [6, 6]}, "custom.fillOpacity": 0})]


def colors(**by_name: str) -> list[Json]:
    return [override(name, {"color": {"mode": "fixed", "fixedColor": color}}) for name, color in by_name.items()]


def transform(name: str, **options: Any) -> Json:
    return {"id": name, "options": options}


def sort_by(field: str, descending: bool = False) -> Json:
    return transform("sortBy", sort=[{"field": field, "desc": descending}])


def in_numeric_order(label: str) -> list[Json]:
    """Labels are text, in which 10 sorts before 2."""
    conversion = {"targetField": label, "destinationType": "number"}
    return [transform("convertFieldType", conversions=[conversion]), sort_by(label)]


def rename(names: dict[str, str], order: list[str] | None = None) -> Json:
    """Also drops the time column, which says nothing in an instant query. `order` goes by the old names."""
    places = {"indexByName": {name: place for place, name in enumerate(order)}} if order else {}
    return transform("organize", excludeByName={"Time": True}, renameByName=names, **places)


def panel(
    kind: str,
    title: str,
    description: str,
    queries: list[Json],
    options: Json,
    field: Json,
    height: int = 9,
    overrides: list[Json] | None = None,
    transforms: list[Json] | None = None,
) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": DATASOURCE,
        "gridPos": {"h": height},
        "targets": [target | {"refId": chr(ord("A") + index)} for index, target in enumerate(queries)],
        "options": options,
        "fieldConfig": {"defaults": field, "overrides": overrides or []},
        "transformations": transforms or [],
    }


def stat(title: str, description: str, expr: str, unit: str = "locale", **field: Any) -> Json:
    options = {
        "reduceOptions": {"calcs": ["lastNotNull"]},
        "graphMode": "none",
        "colorMode": "value",
        "textMode": "value",
        "justifyMode": "auto",
        "orientation": "auto",
        "wideLayout": True,
        "showPercentChange": False,
        "percentChangeColorMode": "standard",
    }
    return panel("stat", title, description, [instant(expr)], options, thresholds("text") | {"unit": unit} | field, 4)


def change(title: str, description: str, expr: str) -> Json:
    shades = thresholds("red", (-0.1, "text"), (0.1, "green"))
    return stat(title, description, expr, "percentunit", decimals=1, **shades)


def chart(
    title: str,
    description: str,
    *queries: Json,
    unit: str = "short",
    stacked: bool = False,
    overrides: list[Json] | None = None,
    **field: Any,
) -> Json:
    # Steps, because a figure holds for its whole window; a slope between two days would show values that never were.
    custom = {
        "lineInterpolation": "stepAfter",
        "lineWidth": 1 if stacked else 2,
        "fillOpacity": 70 if stacked else 8,
        "showPoints": "never",
        "axisSoftMin": 0,
        "stacking": {"mode": "normal" if stacked else "none"},
    }
    field = {"unit": unit, "color": {"mode": "palette-classic"}, "custom": custom} | field
    options = {"legend": LEGEND, "tooltip": TOOLTIP}
    return panel("timeseries", title, description, list(queries), options, field, overrides=overrides)


def table(
    title: str,
    description: str,
    exprs: list[str],
    transforms: list[Json],
    field: Json,
    overrides: list[Json],
    height: int = 15,
) -> Json:
    queries = [instant(expr, form="table") for expr in exprs]
    options = {"frameIndex": 0, "showHeader": True, "cellHeight": "sm"}
    return panel("table", title, description, queries, options, field, height, overrides, transforms)


def section(title: str, *lines: list[Json], collapsed: bool = False) -> Json:
    """A titled row. The panels of each line share its width equally."""
    return {"title": title, "lines": lines, "collapsed": collapsed}


def lay_out(sections: tuple[Json, ...]) -> list[Json]:
    placed: list[Json] = []
    y = number = 0
    for part in sections:
        number += 1
        row = {"type": "row", "id": number, "title": part["title"], "collapsed": part["collapsed"]}
        row["gridPos"] = {"x": 0, "y": y, "w": GRID_WIDTH, "h": 1}
        y += 1
        members = []
        for line in part["lines"]:
            width, height = GRID_WIDTH // len(line), max(each["gridPos"]["h"] for each in line)
            for column, each in enumerate(line):
                number += 1
                members.append(each | {"id": number, "gridPos": {"x": column * width, "y": y, "w": width, "h": height}})
            y += height
        # Grafana keeps the panels of a collapsed row inside it, and those of an open row after it.
        placed += [row | {"panels": members}] if part["collapsed"] else [row | {"panels": []}, *members]
    return placed


def label_variable(name: str, label: str, series: str) -> Json:
    return {
        "type": "query",
        "name": name,
        "label": label,
        "datasource": DATASOURCE,
        "query": f"label_values({series}, {name})",
        "refresh": 2,
        "sort": 1,
    }


def choice_variable(name: str, label: str, *values: str) -> Json:
    options = [{"text": value, "value": value, "selected": value == values[0]} for value in values]
    variable = {"type": "custom", "name": name, "label": label, "query": ",".join(values)}
    return variable | {"options": options, "current": options[0]}


def dashboard(name: str, description: str, since: str, *sections: Json, variables: tuple[Json, ...] = ()) -> Json:
    every_node = {"multi": True, "includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    common = [
        {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"},
        label_variable("job", "Store", "tallyfold_build_info"),
        label_variable("instance", "Instance", 'tallyfold_build_info{job="$job"}') | every_node,
    ]
    link = {"type": "dashboards", "tags": ["tallyfold"], "title": "Tallyfold", "icon": "external link", "tooltip": ""}
    return {
        "uid": f"tallyfold-{name.lower()}",
        "title": f"Tallyfold / {name}",
        "description": description,
        "tags": ["tallyfold"],
        "schemaVersion": 39,
        "timezone": "browser",
        "time": {"from": f"now-{since}", "to": "now"},
        "refresh": "1m",
        "graphTooltip": 1,
        "annotations": {"list": []},
        "links": [link | {"asDropdown": False, "targetBlank": False, "includeVars": True, "keepTime": False}],
        "templating": {"list": [*common, *variables]},
        "panels": lay_out(sections),
    }
