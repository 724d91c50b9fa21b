// Changes what is shown in place, which keeps the focus, the selection, the scrolling and what the reader has opened.
//
// An element with a `data-key` stays the one for that key. Others are paired in order with those of their kind.

/**
 * @param {Element} parent
 * @param {Node[]} wantedChildren
 */
export function patchChildren(parent, wantedChildren) {
  const unpaired = Map.groupBy([...parent.childNodes], identityOf);
  const children = wantedChildren.map((wanted) => {
    const existing = unpaired.get(identityOf(wanted))?.shift();
    if (existing) {
      patchNode(existing, wanted);
    }
    return existing ?? wanted;
  });

  // A row that has left its list stays for as long as the reader uses it.
  const leftOver = [...unpaired.values()].flat();
  const kept = new Set(leftOver.filter((node) => node.nodeName === "TR" && keyOf(node) && isInUse(node)));
  for (const node of leftOver.filter((node) => !kept.has(node))) {
    node.remove();
  }
  putInOrder(parent, children, kept);
}

/**
 * @param {Element} parent
 * @param {Node[]} children
 * @param {Set<Node>} kept These stay where they are.
 */
function putInOrder(parent, children, kept) {
  let next = parent.firstChild;
  for (const child of children) {
    // A node that is moved loses the focus and the selection, so the others move round one that is in use.
    const isFurtherOn = child !== next && child.parentNode === parent;
    const mustStay = isFurtherOn && isInUse(child);
    while (isFurtherOn && next && next !== child && (mustStay || kept.has(next))) {
      const passed = next;
      next = next.nextSibling;
      if (!kept.has(passed)) {
        passed.remove();
      }
    }
    if (child === next) {
      next = next.nextSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/** @param {Node} node */
function identityOf(node) {
  return `${node.nodeName} ${keyOf(node) ?? (node instanceof Element ? node.classList[0] : "")}`;
}

/** @param {Node} node */
function isInUse(node) {
  const selection = getSelection();
  const isSelected = selection?.type === "Range" && selection.containsNode(node, true);
  return isSelected || (node instanceof Element && node.matches(":focus-within, :has(details[open])"));
}

/**
 * @param {Node} existing
 * @param {Node} wanted
 */
function patchNode(existing, wanted) {
  if (existing instanceof Element && wanted instanceof Element) {
    patchAttributes(existing, wanted);
    patchChildren(existing, [...wanted.childNodes]);
  } else if (existing.nodeValue !== wanted.nodeValue) {
    existing.nodeValue = wanted.nodeValue;
  }
}

/**
 * @param {Element} existing
 * @param {Element} wanted
 */
function patchAttributes(existing, wanted) {
  const names = new Set([...existing.getAttributeNames(), ...wanted.getAttributeNames()]);
  // Whether a `details` element is open is up to the reader.
  names.delete("open");
  for (const name of names) {
    const value = wanted.getAttribute(name);
    if (value === null) {
      existing.removeAttribute(name);
    } else if (existing.getAttribute(name) !== value) {
      existing.setAttribute(name, value);
    }
  }
}
