// The tiles' trends and the feed of records, from the lines that the chart has fetched.
const Standings = (() => {
  const MOST_RECORDS = 12;
  const two = (number) => String(number).padStart(2, "0");
  const element = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };

  function clock(at) {
    const [hours, minutes, seconds] = [at / 3600, (at / 60) % 60, at % 60].map(Math.floor);
    return hours ? `${hours}:${two(minutes)}:${two(seconds)}` : `${minutes}:${two(seconds)}`;
  }

  // All tiles share one scale, on which better is up.
  function trends(lines, sign) {
    const scores = lines.flatMap((line) => line.records.map(([, score]) => sign * score));
    const low = scores.reduce((a, b) => Math.min(a, b));
    const span = scores.reduce((a, b) => Math.max(a, b)) - low || 1;
    const end = Math.max(...lines.map((line) => line.until)) || 1;
    for (const { id, records, until } of lines) {
      const x = (at) => ((100 * at) / end).toFixed(1);
      const y = (score) => (22 - (20 * (sign * score - low)) / span).toFixed(1);
      const steps = records.map(([at, score], i) => (i ? `H${x(at)}V${y(score)}` : `M${x(at)} ${y(score)}`));
      document.querySelector(`#tile-${id} path`)?.setAttribute("d", `${steps.join("")}H${x(until)}`);
    }
  }

  function feed(lines, sign) {
    const own = (line) => line.records.slice(line.inherited ? 1 : 0);
    const gains = lines.flatMap((line) => own(line).map(([at, score, id]) => ({ at, score, id, line })));
    const records = [];
    for (const gain of gains.sort((a, b) => a.at - b.at || a.id - b.id)) {
      if (!records.length || sign * gain.score > sign * records.at(-1).score) records.push(gain);
    }
    const list = document.getElementById("records");
    const { digits } = document.getElementById("room").dataset;
    const newest = `${records.length} ${records.at(-1)?.id} ${digits} ${lines[0].query}`;
    if (list.dataset.newest === newest || list.contains(document.activeElement)) return;
    list.dataset.newest = newest;
    const rows = records.slice(-MOST_RECORDS).map(({ at, score, id, line }) =>
      element("li", {},
        element("a", { href: `/submissions/${id}${line.query}`, title: score }, score.toPrecision(digits)),
        element("span", { className: `quiet arm ${line.colour}` }, `${line.team} · ${clock(at)}`),
      ),
    );
    list.replaceChildren(...rows.reverse());
  }

  return {
    show(lines, sign) {
      if (!lines.length) return;
      trends(lines, sign);
      feed(lines, sign);
    },
  };
})();
