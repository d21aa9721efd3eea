/* Standing in for a command: the signals that luasamp gets go to it, luasamp stops when it does,
 * and orphans are collected. Both stay in the process group that luasamp was started in, so what
 * the terminal sends reaches the command by itself. Signals are passed on from their handlers,
 * whatever luasamp is busy with. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Takes over every signal, and unblocks them. With `keeps_terminal`, those of job control and of
 * the window stay luasamp's own. Returns a descriptor that is readable when relay_tend is due. */
int relay_start(pid_t command, bool keeps_terminal);

/* Collects children that have ended, other than the command. */
void relay_tend(void);

/* Whether one of the signals that usually end a program has come. */
bool relay_was_asked_to_end(void);

/* The command is left to be collected. */
bool relay_command_has_ended(void);

/* Waits for the command and collects it. Returns its wait status. */
int relay_wait(void);
