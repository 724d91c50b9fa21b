/** Adds members to the engine's objects. */

/** Like `Object.assign`, but the members stay out of `for...in`, as built-in ones do. Getters stay getters. */
export function define(target: object, members: object): void {
  for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(members))) {
    Object.defineProperty(target, name, { ...descriptor, enumerable: false });
  }
}
