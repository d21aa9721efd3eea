#pragma once

#include "preload/arch/arch.h"
