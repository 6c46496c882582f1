/** The most faults that one list or map reports. A fault costs far more to describe than a good value does to read. */
export const MOST_FAULTS = 200;
