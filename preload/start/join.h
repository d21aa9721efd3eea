/* Finding the agent, for a program that was started with the library preloaded. */
#pragma once

#include "preload/host/profile.h"
#include "preload/wire/join.h"

enum join_result {
    JOIN_DONE,
    JOIN_DECLINED, /* the profile is over, does not want us, or the agent has said why not */
    JOIN_OTHER_VERSION,
    JOIN_NO_ANSWER,
};

/* Joins the profile that the value of SESSION_VARIABLE names. */
enum join_result join_session(const char *value, struct membership *membership);

/* Reads the agent's greeting from a socket, within so many milliseconds. */
enum join_result join_receive(int socket, int patience_ms, struct greeting *greeting,
                              struct membership *membership);

/* Starts a sidecar for this process tree, joins it, and puts its invitation in the environment.
 * On JOIN_NO_ANSWER `problem` says more. */
enum join_result sidecar_start(struct membership *membership, const char **problem);

/* Has the kernel say who sends the greeting. Before it is sent. */
void join_ask_sender(int socket);
