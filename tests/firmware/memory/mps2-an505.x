/* The board has more RAM, but is held to the micro:bit's 16K. */
MEMORY {
  FLASH : ORIGIN = 0x10000000, LENGTH = 256K
  STACK : ORIGIN = 0x38000000, LENGTH = 4K
  RAM   : ORIGIN = 0x38001000, LENGTH = 12K
}
_stack_end = ORIGIN(STACK);
_stack_start = ORIGIN(STACK) + LENGTH(STACK);
