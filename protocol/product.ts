/** How we name ourselves to peers. A test keeps the version equal to the package's. */
export const PRODUCT = { name: "waybill", version: "0.1.0" } as const;

export const USER_AGENT = `${PRODUCT.name}/${PRODUCT.version}`;
