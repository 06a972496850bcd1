// The tests of the Open POSIX Test Suite that cannot pass, by cause. A function's name stands for all its tests.
export const leftOut = {};
