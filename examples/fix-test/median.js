/** @param {number[]} values */
exports.median = (values) => {
  const sorted = [...values].sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
};
