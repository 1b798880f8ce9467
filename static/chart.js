// Draws #chart, each team's trend and the feed of records, and again after the page has changed.
(() => {
  const { token } = Plots;
  let stale = false;
  let busy = false;

  // Plotly reads tags in labels.
  const plain = (text) => text.replace(/[&<>]/g, (letter) => `&#${letter.charCodeAt(0)};`);

  function trace(line, place, unit) {
    const [lastAt, best] = line.records.at(-1);
    const points = [...line.records, [Math.max(line.until, lastAt), best]];
    const color = token(line.colour);
    const end = line.retired ? { symbol: "x", size: 8 } : { symbol: "circle", size: 7 };
    return {
      x: points.map(([at]) => at / unit.seconds),
      y: points.map(([, score]) => score),
      mode: "lines+markers",
      line: { shape: "hv", color, width: place === 0 ? 2.5 : 1.5 },
      marker: { color, symbol: end.symbol, size: points.map((_, i) => (i === points.length - 1 ? end.size : 0)), opacity: 1, line: { width: 0 } },
      opacity: place === 0 ? 1 : 0.75,
      meta: { team: plain(line.team), url: line.url },
      hovertemplate: `%{meta.team}<br>%{y:.9~g} at %{x:.1f} ${unit.name}<extra></extra>`,
    };
  }

  function layout(unit, target, direction) {
    const axis = { gridcolor: token("line"), zeroline: false, automargin: true, ticklabelstandoff: 6 };
    const goal = { type: "line", xref: "paper", x0: 0, x1: 1, y0: target, y1: target };
    const label = { text: "target", textposition: "start", yanchor: "bottom" };
    return {
      margin: { t: 12, r: 16, b: 36, l: 52 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { family: token("sans"), size: 12, color: token("quiet") },
      showlegend: false,
      hovermode: "closest",
      dragmode: Plots.dragmode(),
      uirevision: unit.name, // keeps the reader's zoom
      xaxis: { ...axis, rangemode: "tozero", ticksuffix: ` ${unit.name}`, showgrid: false },
      yaxis: { ...axis, title: { text: `${direction === "minimize" ? "Lower" : "Higher"} is better`, standoff: 10 } },
      shapes: target === null ? [] : [{ ...goal, line: { color: token("quiet"), width: 1, dash: "dot" }, label }],
    };
  }

  async function draw(chart) {
    const [{ lines, target, direction }] = await Promise.all([Live.chart(chart.dataset.source), Plots.load()]);
    Standings.show(lines, direction === "minimize" ? -1 : 1);
    const longest = Math.max(...lines.map((line) => line.until));
    const [seconds, name] = longest > 7200 ? [3600, "h"] : longest > 300 ? [60, "min"] : [1, "s"];
    const unit = { seconds, name };
    const traces = lines.map((line, place) => trace(line, place, unit)).reverse();
    const first = !chart.data;
    await Plotly.react(chart, traces, layout(unit, target, direction), { displayModeBar: false, responsive: true });
    if (first) chart.on("plotly_click", ({ points }) => location.assign(points[0].data.meta.url));
  }

  async function redraw() {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale) {
      stale = false;
      const chart = document.getElementById("chart"); // a replay takes it away, and brings another
      if (!chart) break;
      await draw(chart).catch((error) => console.warn("The chart is out of date:", error));
    }
    busy = false;
  }

  document.addEventListener("htmx:afterSwap", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  redraw();
})();
