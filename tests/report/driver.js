// Follows the page's own script, uses the page as a person would, and leaves what it saw in the title.
{
  const texts = selector => [...document.querySelectorAll(selector)].map(node => node.textContent);
  const labelled = (selector, text) => [...document.querySelectorAll(selector)].find(node => node.textContent.includes(text));
  const seen = {findings: texts("#findings h3"), frames: texts(".frame"), lanes: texts("#timeline .lane"), hot: texts("#hot button")};

  const frame = labelled(".frame", "Shop.sell");
  seen.colour = getComputedStyle(frame).backgroundImage;
  frame.dispatchEvent(new PointerEvent("pointermove", {bubbles: true}));
  seen.tip = texts("#tip")[0];
  frame.click();
  seen.zoomedWidth = labelled(".frame", "Shop.sell").style.width;
  document.getElementById("unzoom").click();

  Object.assign(document.getElementById("search"), {value: "onerror"}).dispatchEvent(new Event("input"));
  seen.found = texts(".frame:not(.faded)");

  const chart = document.querySelector("#timeline svg"), box = chart.getBoundingClientRect();
  seen.timelineTips = [];
  for (let clientY = box.top; clientY < box.bottom; clientY += 20) {
    for (let clientX = box.left; clientX < box.right; clientX += 6) {
      chart.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY}));
      if (seen.timelineTips.at(-1) !== texts("#tip")[0]) seen.timelineTips.push(texts("#tip")[0]);
    }
  }

  seen.details = [...document.querySelectorAll("#hot button")].map(button => (button.click(), texts("#detail")[0]));
  seen.images = document.images.length;
  document.title = encodeURIComponent(JSON.stringify(seen));
}
