/* The stack has the lowest addresses, so that an overflow faults rather than overwrites the heap. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 256K
  STACK : ORIGIN = 0x20000000, LENGTH = 4K
  RAM   : ORIGIN = 0x20001000, LENGTH = 12K
}
_stack_end = ORIGIN(STACK);
_stack_start = ORIGIN(STACK) + LENGTH(STACK);
