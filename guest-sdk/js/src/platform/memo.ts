/** Keeps results that are slow to make. */

/** A cache is emptied at this size, since its keys may come from messages. */
const CAPACITY = 1000;

/** The result depends only on `key`. Further arguments serve to make it. */
export function memoize<Key, Rest extends unknown[], Value>(
  make: (key: Key, ...rest: Rest) => Value,
): (key: Key, ...rest: Rest) => Value {
  const values = new Map<Key, Value>();
  return (key, ...rest) => {
    let value = values.get(key);
    if (value === undefined) {
      value = make(key, ...rest);
      if (values.size === CAPACITY) values.clear();
      values.set(key, value);
    }
    return value;
  };
}
