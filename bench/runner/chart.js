/** @typedef {{ title: string, bars: { name: string, value: number, ratio: number }[] }} Panel */

const [columnWidth, labelWidth, barWidth, rowHeight, titleHeight] = [480, 140, 210, 19, 34];

/** @param {string} text */
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** @param {number} value */
export const rounded = (value) => Number(value.toPrecision(3)).toLocaleString("en");

/**
 * Bar charts in two columns, as SVG.
 * @param {Panel[]} panels
 */
export function drawChart(panels) {
  const heights = [0, 0];
  const parts = panels.flatMap(({ title, bars }) => {
    const column = heights[0] <= heights[1] ? 0 : 1;
    const [left, top] = [12 + column * columnWidth, heights[column] + titleHeight];
    heights[column] += titleHeight + bars.length * rowHeight;
    const longest = Math.max(...bars.map(({ value }) => value));
    const rows = bars.map(({ name, value, ratio }, row) => {
      const [y, length] = [top + row * rowHeight, Math.round((barWidth * value) / longest)];
      const colour = name.startsWith("Polder") ? "#0b7a75" : "#a9b4bd";
      return (
        `<text x="${left}" y="${y + 12}">${escaped(name)}</text>` +
        `<rect x="${left + labelWidth}" y="${y}" width="${length}" height="15" fill="${colour}"/>` +
        `<text x="${left + labelWidth + length + 6}" y="${y + 12}">${rounded(value)} (${ratio.toFixed(2)})</text>`
      );
    });
    return [
      `<text x="${left}" y="${top - 8}" font-weight="bold">${escaped(title)}</text>`,
      ...rows,
    ];
  });
  const size = `width="${2 * columnWidth + 12}" height="${Math.max(...heights) + 12}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" fill="#1c2630">`,
    `<rect ${size} fill="white"/>`,
    ...parts,
    "</svg>\n",
  ].join("\n");
}
