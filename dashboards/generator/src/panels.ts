import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as heatmap from "@grafana/grafana-foundation-sdk/heatmap";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

import type { Cause, Scope } from "./signals.ts";

const datasource: common.DataSourceRef = {
  type: "prometheus",
  uid: "${datasource}",
};

export function newDashboard(
  title: string,
  uid: string,
): dashboard.DashboardBuilder {
  return new dashboard.DashboardBuilder(title)
    .uid(uid)
    .tags(["weft"])
    .refresh("30s")
    .time({ from: "now-1h", to: "now" })
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .link(
      new dashboard.DashboardLinkBuilder("Weft")
        .type(dashboard.DashboardLinkType.Dashboards)
        .tags(["weft"])
        .keepTime(true),
    )
    .withVariable(
      new dashboard.DatasourceVariableBuilder("datasource")
        .label("Data source")
        .type("prometheus"),
    );
}

/** A choice among the values of the label `name` on `series`. */
export function labelVariable(
  name: string,
  series: string,
): dashboard.QueryVariableBuilder {
  return new dashboard.QueryVariableBuilder(name)
    .datasource(datasource)
    .query(`label_values(${series}, ${name})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc);
}

export function row(title: string): dashboard.RowBuilder {
  return new dashboard.RowBuilder(title);
}

/** A third of a row. `queries` maps each legend to its expression. */
export function graph(
  title: string,
  unit: string,
  queries: Record<string, string>,
): timeseries.PanelBuilder {
  return new timeseries.PanelBuilder()
    .title(title)
    .datasource(datasource)
    .span(8)
    .height(8)
    .unit(unit)
    .min(0)
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom),
    )
    .tooltip(
      new common.VizTooltipOptionsBuilder()
        .mode(common.TooltipDisplayMode.Multi)
        .sort(common.SortOrder.Descending),
    )
    .targets(
      Object.entries(queries).map(([legend, expr], index) =>
        new prometheus.DataqueryBuilder()
          .refId(String.fromCharCode("A".charCodeAt(0) + index))
          .expr(expr)
          .legendFormat(legend)
          .range(),
      ),
    );
}

/** A cause's signal, with a line where its alert fires. */
export function causeGraph(
  cause: Cause,
  legend: string,
  expr: string,
): timeseries.PanelBuilder {
  return graph(cause.title, cause.unit, { [legend]: expr })
    .description(`${cause.description} Above the line, ${cause.alert} fires.`)
    .axisSoftMax(cause.threshold * 1.5)
    .thresholds(
      new dashboard.ThresholdsConfigBuilder()
        .mode(dashboard.ThresholdsMode.Absolute)
        .steps([
          { value: null, color: "green" },
          { value: cause.threshold, color: "red" },
        ]),
    )
    .thresholdsStyle(
      new common.GraphThresholdsStyleConfigBuilder().mode(
        common.GraphThresholdsStyleMode.Dashed,
      ),
    );
}

export function latencyHeatmap(
  title: string,
  scope: Scope,
  histogram: string,
): heatmap.PanelBuilder {
  return (
    new heatmap.PanelBuilder()
      .title(title)
      .datasource(datasource)
      .span(8)
      .height(8)
      .calculate(false)
      // A steep scale keeps rare long waits visible beside common short ones.
      .color(
        new heatmap.HeatmapColorOptionsBuilder()
          .mode(heatmap.HeatmapColorMode.Opacity)
          .fill("dark-orange")
          .scale(heatmap.HeatmapColorScale.Exponential)
          .exponent(0.2)
          .scheme("Oranges")
          .steps(64),
      )
      .yAxis(new heatmap.YAxisConfigBuilder().unit("s"))
      .withTarget(
        new prometheus.DataqueryBuilder()
          .refId("A")
          .expr(`sum by (le) (${scope.rate(`${histogram}_bucket`)})`)
          .format(prometheus.PromQueryFormat.Heatmap)
          .legendFormat("{{le}}")
          .range(),
      )
  );
}
